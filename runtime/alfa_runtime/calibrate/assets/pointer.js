// The live pointer. The next frame is sent only when the last is answered, so none queue.

import { SIGHTS } from "./camera.js";
import { $, at, choose, show, sleep } from "./page.js";
import { isWhole, untilWhole } from "./screen.js";
import { post } from "./server.js";

const FRAME_MS = 33;
const WORDS = {
  ...SIGHTS,
  face: "The circle follows your gaze. Click where you look, and it learns.",
};

/** Runs until one of the buttons is pressed, and gives its label. */
export async function showPointer(plan, camera, labels) {
  const rings = plan.fresh_dots.map((place) => {
    const ring = document.createElement("i");
    Object.assign(ring.style, at(place));
    return ring;
  });
  $("#rings").replaceChildren(...rings);
  $("#live").onpointerdown = learn;
  await camera.revive();
  let label;
  while (!(label ??= await untilWhole(labels))) {
    draw({ sight: "face" });
    show("live");
    // A second Enter, meant for the last button, must not press Save.
    choose("live", labels, { focus: false }).then((chosen) => (label = chosen));
    while (!label && isWhole()) {
      const [answer] = await Promise.all([camera.send("point"), sleep(FRAME_MS)]);
      draw(answer);
    }
  }
  return label;
}

/** A click on the bar is left out: the eyes are often on their way to what its button opens. */
async function learn({ target, clientX, clientY, timeStamp }) {
  if (target.closest(".bar") || !isWhole()) return;
  const field = $("#live").getBoundingClientRect();
  const point = [(clientX - field.x) / field.width, (clientY - field.y) / field.height];
  // The next frame reports any fault.
  await post("click", JSON.stringify({ point, time_s: timeStamp / 1000 })).catch(() => {});
}

function draw({ sight, point }) {
  if ($("#following").textContent !== WORDS[sight]) $("#following").textContent = WORDS[sight];
  $("#pointer").hidden = !point;
  if (!point) return;
  const inside = point.map((share) => Math.min(Math.max(share, 0), 1));
  Object.assign($("#pointer").style, at(inside));
  $("#pointer").classList.toggle("outside", String(inside) !== String(point));
}
