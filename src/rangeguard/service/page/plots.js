// The three pictures of a track.

import { groupOf } from "./wording.js";

const DARKEST = [12, 17, 22];
const MIDDLE = [52, 118, 160];
const BRIGHTEST = [240, 247, 252];
const LEAST_ROWS = 20;
const LEAST_P_VALUE = 1e-3;
// The height of each verdict's bar, so that its colour is not the only sign.
const BAR_HEIGHTS = { novel: 9, known: 4, undecided: 1.5 };

const SHADES = Array.from({ length: 256 }, (_, level) => {
  const [from, to] = level < 128 ? [DARKEST, MIDDLE] : [MIDDLE, BRIGHTEST];
  return [...from.map((value, part) => value + ((to[part] - value) * (level % 128)) / 127), 255];
});

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
const path = (kind, d) => shape("path", { class: kind, d });
const line = (kind, points) => path(kind, points.length ? `M${points.join("L")}` : "");
const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);

/** `rows` hold levels from 0 to 255, oldest first. */
export function drawRangeTime(canvas, rows) {
  canvas.width = rows[0]?.length ?? 1;
  canvas.height = Math.max(rows.length, LEAST_ROWS);
  const context = canvas.getContext("2d");
  const image = context.createImageData(canvas.width, canvas.height);
  [...rows].reverse().flat().forEach((level, at) => image.data.set(SHADES[level], 4 * at));
  context.putImageData(image, 0, 0);
}

export function drawMatch(svg, seen, template) {
  const { width, height } = svg.getBoundingClientRect();
  const values = [...seen, ...template];
  const x = scale(0, seen.length - 1, 4, width - 4);
  const y = scale(Math.min(...values), Math.max(...values), height - 8, 8);
  const points = (curve) => curve.map((value, cell) => [x(cell), y(value)]);
  svg.replaceChildren(line("template", points(template)), line("measured", points(seen)));
}

/** Stranger is higher: p-values fall from 1 at the bottom. The bar below is the verdict. */
export function drawEvidence(svg, steps, falseAlarm) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, bottom] = [46, width - 10, height - 22];
  const least = Math.min(LEAST_P_VALUE, falseAlarm / 10);
  const x = scale(0, Math.max(steps.length, LEAST_ROWS) - 1, left + 4, right);
  const byLog = scale(0, Math.log10(least), bottom, 12);
  const y = (pValue) => byLog(Math.log10(Math.max(pValue, least)));
  const points = (key) => steps.flatMap((step, at) => (step[key] === null ? [] : [[x(at), y(step[key])]]));
  const across = (kind, pValue) => path(kind, `M${left},${y(pValue)}H${right}`);
  const pitch = x(1) - x(0);
  svg.replaceChildren(
    ...[1, 0.1, 0.01, 0.001].flatMap((pValue) => [
      across("grid", pValue),
      label(left - 6, y(pValue) + 4, "end", pValue === 1 ? "p = 1" : String(pValue)),
    ]),
    across("limit", falseAlarm),
    label(right, y(falseAlarm) - 5, "end", "rejected above"),
    ...steps.flatMap((step, at) =>
      at && step.model !== steps[at - 1].model
        ? [path("change", `M${x(at - 0.5)},12V${bottom}`), label(x(at - 0.5) + 4, bottom - 5, "start", "new model")]
        : [],
    ),
    path("dots", points("p_value").map((point) => `M${point}h0`).join("")),
    line("measured", points("track_p_value")),
    ...steps.map((step, at) => {
      const group = groupOf(step.track_reason);
      const tall = BAR_HEIGHTS[group];
      const box = { x: x(at) - pitch / 2, y: height - 4 - tall, width: pitch, height: tall };
      return shape("rect", { class: group, ...box });
    }),
  );
}
