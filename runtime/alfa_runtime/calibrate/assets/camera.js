// The webcam, and its frames as the server takes them: RGBA, and not mirrored.

import { $ } from "./page.js";
import { post } from "./server.js";

export const SIGHTS = {
  face: "One face found.",
  nobody: "No face found. Face the camera, with light in front of you.",
  several: "More than one face is in view. Calibrate alone.",
  hidden: "Your eyes are hidden. Uncover them, or turn away from what reflects in your glasses.",
  shut: "Your eyes look shut. If they are not, add light, or sit further back.",
};

const FAULTS = {
  NotAllowedError:
    "The camera is blocked. Allow it with the icon beside the address, and in the system's " +
    "privacy settings.",
  NotFoundError: "No camera was found. Plug one in.",
  NotReadableError: "The camera did not start. Close any other program that is using it.",
};

export class Camera {
  #video = $("#preview");
  #canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  #track;
  #plan;
  /** Of the camera that was last open. */
  id;

  constructor(plan) {
    this.#plan = plan;
  }

  get live() {
    return this.#track?.readyState === "live";
  }

  /** With no `id`, the browser chooses. */
  async open(id) {
    this.close();
    const [width, height] = this.#plan.frame_size;
    // A picture that the browser had cropped would not be the one that an app gets.
    const video = { width, height, resizeMode: "none", deviceId: id ? { exact: id } : undefined };
    try {
      this.#video.srcObject = await navigator.mediaDevices.getUserMedia({ video });
      await this.#video.play();
    } catch (error) {
      const name = error.name === "OverconstrainedError" ? "NotFoundError" : error.name;
      throw new Error(FAULTS[name] ?? FAULTS.NotReadableError);
    }
    [this.#track] = this.#video.srcObject.getVideoTracks();
    this.id = this.#track.getSettings().deviceId;
  }

  /** Opens the same camera again, if it has stopped. */
  async revive() {
    if (!this.live) await this.open(this.id);
  }

  close() {
    this.#track?.stop();
  }

  async all() {
    const devices = await navigator.mediaDevices.enumerateDevices();
    return devices.filter((device) => device.kind === "videoinput" && device.deviceId);
  }

  /** Posts the frame of this moment, and gives the answer. */
  async send(path) {
    if (!this.live || this.#track.muted) {
      throw new Error("The camera has stopped. Check its cable and its switch.");
    }
    const size = [this.#video.videoWidth, this.#video.videoHeight];
    const shrink = Math.min(1, this.#plan.longest_px / Math.max(...size));
    const [width, height] = size.map((side) => Math.round(side * shrink));
    Object.assign(this.#canvas.canvas, { width, height });
    this.#canvas.drawImage(this.#video, 0, 0, width, height);
    const query = new URLSearchParams({ width, height, time_s: performance.now() / 1000 });
    return post(`${path}?${query}`, this.#canvas.getImageData(0, 0, width, height).data);
  }
}
