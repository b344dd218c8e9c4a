// Shows each dot, lets the eyes settle on it, and sends a few frames.

import { SIGHTS } from "./camera.js";
import { $, at, persist, show, sleep, tell } from "./page.js";
import { isWhole, untilNoNotice, untilWhole } from "./screen.js";

const MOVE_MS = 350;
const SETTLE_MS = 800;
const BETWEEN_MS = 80;
const AFTER_MISS_MS = 300;
const MOST_MISSES = 10;

/** `dots` is "fit" or "fresh". A dot that is interrupted is done again. */
async function showDots(plan, camera, dots, indices = plan.dots[dots].keys()) {
  let from = [0.5, 0.5];
  for (const index of indices) {
    const place = plan.dots[dots][index];
    await persist(async () => {
      await camera.revive();
      do {
        await untilWhole();
        await untilNoNotice();
        await settle(from, place);
        from = place;
      } while (!(await take(camera, `take/${dots}/${index}`, plan.frames_per_dot)));
    });
  }
}

/** Shows the dots, and gives the answer of `judge`. The dots that it finds `missed` are offered
 * again; `otherwise` labels the button that declines. */
export async function judgeDots(plan, camera, dots, judge, otherwise) {
  for (let indices; ; ) {
    await showDots(plan, camera, dots, indices);
    const answer = await persist(judge);
    if (!(indices = answer.missed).length) return answer;
    const names = indices.map((index) => `dot ${index + 1}, ${where(plan.dots[dots][index])}`);
    const text = `Your eyes seem to have been away from ${names.join(", and from ")}.`;
    const again = `Show ${indices.length > 1 ? "them" : "it"} again`;
    if ((await tell("Did you look away?", text, [again, otherwise])) !== again) return answer;
  }
}

function where([x, y]) {
  const third = (share, words) => words[Math.floor(3 * share)];
  const words = `${third(y, ["top", "", "bottom"])} ${third(x, ["left", "", "right"])}`.trim();
  return `at the ${words || "centre"}`;
}

async function settle(from, place) {
  show("dots");
  Object.assign($("#dot").style, at(place));
  await $("#dot").animate([at(from), at(place)], { duration: MOVE_MS, easing: "ease" }).finished;
  await $("#dot i").animate({ scale: [1, 2.6, 1], offset: [0, 0.15, 1] }, SETTLE_MS).finished;
}

/** False if the page stopped filling the screen. No words show, as the eyes would go to them. */
async function take(camera, path, frames) {
  for (let taken = 0, misses = 0; taken < frames; ) {
    if (!isWhole()) return false;
    const { sight } = await camera.send(`${path}/${taken}`);
    if (sight === "face") taken++;
    else if (++misses === MOST_MISSES) throw new Error(SIGHTS[sight]);
    await sleep(sight === "face" ? BETWEEN_MS : AFTER_MISS_MS);
  }
  return true;
}
