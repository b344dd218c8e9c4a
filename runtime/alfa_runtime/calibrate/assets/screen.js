// Keeps the page on the whole of one screen, so that its fractions are the screen's.

import { sleep, tell, working } from "./page.js";

const MOST_NOTCH = 0.05;
// How long a browser shows how to leave full screen, at the top of the page.
const NOTICE_MS = 5000;

let claimed;
let filledAt = -Infinity;

document.addEventListener("fullscreenchange", () => (filledAt = performance.now()));

export const size = () => `${screen.width} ${screen.height}`;

export const display = () => ({
  width: screen.width,
  height: screen.height,
  // A zoomed page has another devicePixelRatio; in full screen, its width shows by how much.
  scale: devicePixelRatio * (isWhole() ? innerWidth / screen.width : 1),
});

export function isWhole() {
  const lacking = 1 - innerHeight / innerWidth / (screen.height / screen.width);
  const filled = document.fullscreenElement && lacking > -0.005 && lacking < MOST_NOTCH;
  return Boolean(filled) && size() === claimed && !document.hidden;
}

/** A refusal shows in `isWhole`. */
async function fill() {
  await document.documentElement.requestFullscreen({ navigationUI: "hide" }).catch(() => {});
  // The window may take a moment to grow.
  for (let frames = 0; frames < 60 && !isWhole(); frames++) {
    await new Promise(requestAnimationFrame);
  }
}

/** Takes the screen that the window is on as the one to calibrate. */
export async function claim() {
  claimed = size();
  document.documentElement.style.setProperty("--shape", screen.width / screen.height);
  await fill();
}

export async function untilWhole(others = ["Start over"]) {
  while (!isWhole()) {
    const text =
      "The page must fill the screen that you started on. Close any bar or panel that the " +
      "browser shows beside it. Nothing is lost.";
    const label = await tell("Paused", text, ["Go on in full screen", ...others]);
    if (others.includes(label)) return label;
    await fill();
  }
}

/** The browser's notice would cover a dot, and draw the eyes from the others. */
export async function untilNoNotice() {
  const left = filledAt + NOTICE_MS - performance.now();
  if (left <= 0) return;
  working("The dots start in a moment");
  await sleep(left);
}

export async function release() {
  if (document.fullscreenElement) await document.exitFullscreen();
}
