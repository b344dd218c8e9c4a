// The order of the stages.

import { Camera } from "./camera.js";
import { showDots } from "./dots.js";
import { $, StartOver, guardFit, persist, show, sleep, tell, working } from "./page.js";
import { showPointer } from "./pointer.js";
import { showResult } from "./result.js";
import { release } from "./screen.js";
import { post } from "./server.js";
import { setUp } from "./setup.js";

const plan = await persist(() => post("plan"), []);
const camera = new Camera(plan);

async function fit() {
  working("Fitting the model to you");
  const report = post("finish");
  while (!(await Promise.race([report, sleep(200)]))) {
    const { share } = await post("progress");
    if (share) $("#working progress").value = share;
  }
  guardFit((await report).kept);
  return report;
}

async function calibrate() {
  await persist(() => setUp(plan, camera));
  const how = "Look at the white centre of each dot until it moves on.";
  const ease = "You need not hold your head still. Esc pauses.";
  const test = `${plan.dots} fit the model to you, and ${plan.fresh_dots.length} test it.`;
  await tell("Follow the dots", `${test} ${how} ${ease}`, ["Begin"]);

  const ways = ["Save", "Start over"];
  let way;
  do {
    await showDots(camera);
    const report = await persist(fit);
    if (!report.kept) {
      const cure =
        "Check the screen's size and the camera's place, put light on your face, and keep your " +
        "eyes on each dot.";
      const [cause] = report.reason.split(". ");
      await tell("The fit was rolled back", `${cause}. ${cure}`, ["Start over"]);
    }
    way = await showResult(report, ["Try the pointer", "Measure again", ...ways]);
  } while (way === "Measure again");
  if (!ways.includes(way)) way = await persist(() => showPointer(plan, camera, ways), ways);
  if (way !== "Save") throw new StartOver();
  $("#closing").textContent = (await persist(() => post("save"))).closing;
}

for (const note of document.querySelectorAll(".out")) {
  note.textContent = `Save ${plan.replaces ? "replaces the profile in" : "writes"} ${plan.out}.`;
}
while (!$("#closing").textContent) {
  try {
    await calibrate();
  } catch (error) {
    if (!(error instanceof StartOver)) throw error;
  }
  guardFit(false);
  await release();
}
camera.close();
show("saved");
