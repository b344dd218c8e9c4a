// The live pointer. The next frame is sent only when the last is answered, so none queue.

import { SIGHTS } from "./camera.js";
import { $, at, choose, show, sleep } from "./page.js";
import { isWhole, untilWhole } from "./screen.js";

const FRAME_MS = 33;
const WORDS = {
  ...SIGHTS,
  face: "Look around. The circle follows your gaze.",
  waiting: "Getting the pointer ready…",
};

/** Runs until one of the buttons is pressed, and gives its label. */
export async function showPointer(plan, camera, labels) {
  const rings = plan.dots.fresh.map((place) => {
    const ring = document.createElement("i");
    Object.assign(ring.style, at(place));
    return ring;
  });
  $("#rings").replaceChildren(...rings);
  await camera.revive();
  let label;
  while (!(label ??= await untilWhole(labels))) {
    draw({ sight: "waiting" });
    show("live");
    // A second Enter, meant for the last button, must not press Save.
    choose("live", labels, { focus: false }).then((chosen) => (label = chosen));
    while (!label && isWhole()) {
      const [answer] = await Promise.all([camera.send("point"), sleep(FRAME_MS)]);
      draw(answer);
      if (answer.sight === "waiting") await sleep(500);
    }
  }
  return label;
}

function draw({ sight, point }) {
  if ($("#following").textContent !== WORDS[sight]) $("#following").textContent = WORDS[sight];
  $("#pointer").hidden = !point;
  if (!point) return;
  const inside = point.map((share) => Math.min(Math.max(share, 0), 1));
  Object.assign($("#pointer").style, at(inside));
  $("#pointer").classList.toggle("outside", String(inside) !== String(point));
}
