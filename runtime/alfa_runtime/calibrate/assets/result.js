// The error on the fresh dots, in words and as a map of the screen.

import { $, choose, show } from "./page.js";

const GOOD_DEG = 3;
const FAIR_DEG = 5;

export function showResult({ before, after, error_mm, looks, mirrored }, labels) {
  const millimetres = error_mm === null ? "" : `, or ${Math.round(error_mm)} mm`;
  $("#error").textContent = `Your error is ${after.toFixed(1)}°${millimetres}`;
  let verdict = "That is good.";
  if (after > GOOD_DEG) verdict = "That will do for large targets.";
  if (after > FAIR_DEG) {
    verdict = "That is poor. Measure again, or check the screen's size and start over.";
  }
  $("#verdict").textContent =
    `${verdict} It is the mean on dots that the fit never saw. ` +
    `Without the fit, it was ${before.toFixed(1)}°.` +
    (mirrored ? " Your camera gives mirror images, and the fit allows for that." : "");
  draw(looks);
  show("result");
  return choose("result", labels);
}

function draw(looks) {
  const [width, height] = [1200, Math.round((1200 * screen.height) / screen.width)];
  const pen = Object.assign($("#map"), { width, height }).getContext("2d");
  const colour = (name) => getComputedStyle($("#map")).getPropertyValue(name);
  const pixel = ([x, y]) => [x * width, y * height];
  Object.assign(pen, { strokeStyle: colour("--faint"), fillStyle: colour("--accent") });
  for (const { dot, hit } of looks) {
    const [ring, point] = [new Path2D(), new Path2D()];
    ring.arc(...pixel(dot), 16, 0, 2 * Math.PI);
    point.arc(...pixel(hit), 7, 0, 2 * Math.PI);
    pen.lineWidth = 3;
    pen.stroke(ring);
    pen.lineWidth = 2;
    pen.stroke(new Path2D(`M ${pixel(dot)} L ${pixel(hit)}`));
    pen.fill(point);
  }
}
