// Draws a run's finished tasks against time, a row for each stream. Each task's element has its
// request's id in `data-id`.

import { html } from "../common/dom.js";
import { formatTime } from "../common/format.js";

/** @typedef {import("../work/trace.js").TracedTask} TracedTask */

const MAX_TICKS = 5;

/** @param {number} share */
function percent(share) {
  return `${100 * share}%`;
}

/**
 * @param {TracedTask} task
 * @param {boolean} namesDevice
 */
export function nameStream({ device, stream }, namesDevice) {
  if (stream === undefined) {
    return "any stream";
  }
  return namesDevice ? `device ${device}, stream ${stream}` : `stream ${stream}`;
}

/** @param {number} scaleUs */
function drawAxis(scaleUs) {
  const magnitude = 10 ** Math.floor(Math.log10(scaleUs / MAX_TICKS));
  const steps = [1, 2, 5, 10].map((factor) => Math.max(1, factor * magnitude));
  const stepUs = steps.find((step) => scaleUs / step <= MAX_TICKS) ?? scaleUs;
  // A label near the end would stick out, most of all on a phone.
  const length = Math.ceil(0.8 * scaleUs / stepUs);
  return html("div", { class: "axis" }, ...Array.from({ length }, (_, index) => {
    const tick = html("span", {}, index ? formatTime(index * stepUs).replace(/\.0+\b/, "") : "0");
    tick.style.left = percent(index * stepUs / scaleUs);
    return tick;
  }));
}

/**
 * @param {import("../work/trace.js").Trace} trace
 * @param {number} scaleUs The time that the full width stands for.
 */
export function drawTimeline({ tasks, originUs }, scaleUs) {
  const issued = tasks.filter(({ state }) => state !== "queued")
    .sort((a, b) => (a.device ?? 0) - (b.device ?? 0) || (a.stream ?? 0) - (b.stream ?? 0));
  const namesDevice = issued.some(({ device }) => device);
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();
  for (const task of issued) {
    const name = nameStream(task, namesDevice);
    const row = rows.get(name) ?? html("div", { class: "stream" });
    rows.set(name, row);
    if (task.start_us !== undefined && task.end_us !== undefined) {
      const bar = html("span", { class: `task ${task.channel}`, "data-id": task.id });
      bar.style.left = percent((task.start_us - originUs) / scaleUs);
      bar.style.width = percent((task.end_us - task.start_us) / scaleUs);
      row.append(bar);
    }
  }
  const labelled = [...rows].flatMap(([name, row]) => [html("span", {}, name), row]);
  const timeline = html("div", { class: "timeline" }, ...labelled, drawAxis(scaleUs));
  timeline.classList.toggle("devices", namesDevice);
  timeline.style.setProperty("--rows", String(Math.max(1, rows.size)));
  return timeline;
}
