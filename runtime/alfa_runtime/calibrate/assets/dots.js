// Draws the dot that the server asks for, and sends it frames until it has all it needs.

import { SIGHTS } from "./camera.js";
import { $, at, persist, show, sleep } from "./page.js";
import { isWhole, untilNoNotice, untilWhole } from "./screen.js";
import { post } from "./server.js";

const MOVE_MS = 350;
const BETWEEN_MS = 80;
const MOST_MISSES = 25;

/** A dot that is interrupted is done again. */
export async function showDots(camera) {
  await persist(async () => {
    await camera.revive();
    do {
      await untilWhole();
      await untilNoNotice();
    } while (!(await follow(camera)));
  });
}

/** False if the page stopped filling the screen. No words show, as the eyes would go to them. */
async function follow(camera) {
  show("dots");
  let state = await post("resume");
  for (let shown, misses = 0; !state.done; await sleep(BETWEEN_MS)) {
    // The ring shrinks on to the dot's centre, which draws the eyes there.
    $("#dot i").style.scale = 1 + 1.6 * Math.max(1 - 2 * state.progress, 0);
    if (String(shown) !== String(state.point)) await move(shown, (shown = state.point));
    if (!isWhole()) return false;
    state = await camera.send("feed");
    misses = state.sight === "face" ? 0 : misses + 1;
    if (misses === MOST_MISSES) throw new Error(SIGHTS[state.sight]);
  }
  return true;
}

async function move(from, place) {
  Object.assign($("#dot").style, at(place));
  const path = [at(from ?? place), at(place)];
  await $("#dot").animate(path, { duration: MOVE_MS, easing: "ease" }).finished;
}
