// Shows one stage at a time, and asks the user what to do.

export class StartOver extends Error {}

export const $ = (selector) => document.querySelector(selector);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
export const at = ([x, y]) => ({ left: `${100 * x}%`, top: `${100 * y}%` });
export const sentence = (text) => text.replace(/^(?!alfa)./, (first) => first.toUpperCase());

export function show(stage) {
  $("#question").close();
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== stage;
}

export function working(title) {
  $("#working h1").textContent = title;
  $("#working progress").removeAttribute("value");
  show("working");
}

/** While a fit would be lost, the user is asked before leaving the page or starting over. */
export function guardFit(unsaved) {
  onbeforeunload = unsaved ? (event) => event.preventDefault() : null;
}

/** Puts buttons on a stage, and gives the label of the one that is pressed. */
export function choose(stage, labels, { focus = true } = {}) {
  return new Promise((chosen) => {
    const press = async (label) => {
      if (label !== "Start over" || !onbeforeunload || (await mayDiscard())) chosen(label);
    };
    const buttons = labels.map((label) =>
      Object.assign(document.createElement("button"), {
        textContent: label,
        onclick: () => press(label),
      }),
    );
    $(`#${stage} .buttons`).replaceChildren(...buttons);
    buttons[0].className = "main";
    if (focus) buttons[0].focus();
  });
}

/** Asks over the stage. Gives the label that is pressed, or nothing after Esc. */
export async function ask(text, labels) {
  const dialog = $("#question");
  $("#question p").textContent = text;
  dialog.showModal();
  const closed = new Promise((done) => (dialog.onclose = () => done()));
  const label = await Promise.race([choose("question", labels), closed]);
  dialog.close();
  return label;
}

async function mayDiscard() {
  const text = "Your fit is not saved. If you start over, it is lost.";
  return (await ask(text, ["Keep the fit", "Discard the fit"])) === "Discard the fit";
}

export async function tell(title, text, labels) {
  $("#notice h1").textContent = title;
  $("#notice p").textContent = sentence(text);
  show("notice");
  const label = await choose("notice", labels);
  if (label === "Start over") throw new StartOver();
  return label;
}

/** Does a step until it works. Gives the label of any other way out that the user takes. */
export async function persist(step, others = ["Start over"]) {
  for (;;) {
    try {
      return await step();
    } catch (error) {
      if (error instanceof StartOver) throw error;
      const label = await tell("That did not work", error.message, ["Try again", ...others]);
      if (label !== "Try again") return label;
    }
  }
}
