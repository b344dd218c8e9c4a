// The first stage: the preview, and the questions about the screen.

import { SIGHTS } from "./camera.js";
import { $, ask, sentence, show, sleep } from "./page.js";
import { claim, display, size, untilWhole } from "./screen.js";
import { ServerLost, post, start } from "./server.js";

const INCH_CM = 2.54;
// Few screens at a desk are larger than this, or have fewer of the browser's pixels to an inch.
const USUAL_INCHES = 32;
const USUAL_DPI = 66;

let asked, believed;

/** Ends with the page in full screen, and the server ready for the first dot. */
export async function setUp(plan, camera) {
  [$("#diagonal").min, $("#diagonal").max] = plan.inches;
  $("#questions").hidden = $("#questions").disabled = Boolean(plan.screen);
  if (plan.screen) {
    const { width_mm, height_mm } = plan.screen;
    $("#given").textContent = `The screen is ${width_mm} × ${height_mm} mm, as --screen says.`;
    $("#given").hidden = false;
  }
  show("setup");

  let started, reopen = camera.live ? null : {};
  $("#reopen").onclick = () => (reopen = {});
  $("#cameras").onchange = () => (reopen = { id: $("#cameras").value });
  $("#form").onsubmit = async (event) => {
    event.preventDefault();
    if (plan.screen || (await confirmDiagonal(plan.inches[0]))) started = claim();
  };
  for (let faulty = false; !started; await sleep(150)) {
    if (!plan.screen) await suggestDiagonal();
    try {
      if (reopen) {
        const { id } = reopen;
        [reopen, faulty] = [null, false];
        await open(camera, id);
      }
      if (!faulty) {
        const { sight } = await camera.send("sight");
        // A blink must not take the button from under a click.
        say(SIGHTS[sight], sight === "face" || sight === "shut");
      }
    } catch (error) {
      if (error instanceof ServerLost) throw error;
      say(sentence(error.message), false, (faulty = true));
    }
  }
  await started;
  await untilWhole();
  await start(plan.screen ? display() : answers());
}

function say(text, ready, faulty = false) {
  if ($("#sight").textContent !== text) $("#sight").textContent = text;
  $("#sight").classList.toggle("good", text === SIGHTS.face);
  $("#start").disabled = !ready;
  $("#reopen").hidden = !faulty;
}

async function open(camera, id) {
  say("Opening the camera. Allow it if the browser asks.", false);
  try {
    await camera.open(id);
  } finally {
    const cameras = await camera.all();
    $("#cameras").replaceChildren(...cameras.map((each) => new Option(each.label, each.deviceId)));
    $("#cameras").value = camera.live ? camera.id : "";
    $("#choice").hidden = cameras.length < 2;
  }
}

/** Asks again whenever the window has moved to another screen. */
async function suggestDiagonal() {
  const now = size();
  if (now === asked) return;
  const { inches } = await post("diagonal", JSON.stringify(display()));
  if (inches || asked) $("#diagonal").value = inches ?? "";
  $("#found").textContent = inches
    ? "The monitor states this. Correct it if it is wrong."
    : "The size that it was sold as, such as 13.3, 15.6 or 27.";
  [asked, believed] = [now, inches];
}

/** Questions a size that may be in centimetres. False if the user gives no answer. */
async function confirmDiagonal(leastInches) {
  const given = $("#diagonal").valueAsNumber;
  const inches = Number((given / INCH_CM).toFixed(1));
  const dpi = Math.hypot(screen.width, screen.height) / given;
  const usual = given <= USUAL_INCHES && dpi >= USUAL_DPI;
  if (usual || given === believed || inches < leastInches) return true;
  const labels = [`${given} cm (${inches} inches)`, `${given} inches`];
  const label = await ask(`Is the screen's diagonal ${given} centimetres, or inches?`, labels);
  if (label) $("#diagonal").value = believed = label === labels[0] ? inches : given;
  return Boolean(label);
}

function answers() {
  const [camera_x, camera_y] = $("#place").value.split(" ").map(Number);
  const [diagonal_in, gap_mm] = [$("#diagonal").valueAsNumber, $("#gap").valueAsNumber];
  return { display: display(), diagonal_in, camera_x, camera_y, gap_mm };
}
