// A fair race. The lanes run the same pictures one lane at a time, and a different lane goes first
// in each heat.

import { Lane } from "./lane.js";
import { countPixels } from "./pipeline.js";
import { Standing } from "./standing.js";

/** @typedef {import("./lane.js").Mode} Mode */
/** @typedef {import("./pipeline.js").Picture} Picture */
/** @typedef {import("./trace.js").Trace} Trace */

/**
 * @typedef {object} Rules
 * @property {readonly Mode[]} modes
 * @property {Picture[]} pictures They are used in a cycle.
 * @property {number} heatCount How many turns each lane takes.
 * @property {AbortSignal} [signal] Ends the race. The heat under way then does not count.
 * @property {() => Promise<void>} [settle] Is awaited before each timed run, for drawing to end.
 * @property {(mode: Mode, index: number, trace: Trace) => void} [onTrace]
 * @property {(mode: Mode, index: number, result: Picture, standing: Standing) => void} [onTurn]
 *   `index` is the picture's.
 */

/**
 * @typedef {object} Outcome
 * @property {Map<Mode, Standing>} standings
 * @property {number} repeats Of turns that met a restart.
 * @property {boolean} isUnanimous Whether the lanes' results were the same, byte for byte.
 * @property {{index: number, traces: Map<Mode, Trace>}} [lastHeat] The last one that counts.
 */

/**
 * @param {Picture} first
 * @param {Picture} second
 */
function isSame(first, second) {
  return first.channels.every((channel, index) => {
    const other = second.channels[index];
    let position = 0;
    while (position < channel.length && channel[position] === other[position]) {
      position++;
    }
    return position === channel.length;
  });
}

/**
 * @param {import("./studio.js").Studio} studio
 * @param {Rules} rules
 * @returns {Promise<Outcome>}
 */
export async function runRace({ dial, source, turnstile }, rules) {
  const maxPixelCount = Math.max(...rules.pictures.map(countPixels));
  /** @type {Lane[]} */
  const lanes = [];
  try {
    for (const mode of rules.modes) {
      lanes.push(await Lane.open(dial, source, mode, maxPixelCount));
    }
    return await runHeats(lanes, turnstile, rules);
  } finally {
    await Promise.all(lanes.map((lane) => lane.close()));
  }
}

/**
 * @param {Lane[]} lanes
 * @param {import("./turnstile.js").Turnstile} turnstile
 * @param {Rules} rules
 */
async function runHeats(lanes, turnstile, rules) {
  const { pictures, heatCount, signal, settle, onTrace, onTurn } = rules;
  const standings = lanes.map(() => new Standing());
  let repeats = 0;
  let isUnanimous = true;
  /** @type {Outcome["lastHeat"]} */
  let lastHeat;

  const runHeat = async (/** @type {number} */ heat) => {
    const index = heat % pictures.length;
    /** @type {Picture | undefined} */
    let firstResult;
    /** @type {Map<Mode, Trace>} */
    const traces = new Map();
    for (let place = 0; place < lanes.length; place++) {
      const number = (heat + place) % lanes.length;
      const [lane, standing] = [lanes[number], standings[number]];
      const turn = await turnstile.pass(() => lane.takeTurn(pictures[index], {
        signal,
        onTrace: (trace) => onTrace?.(lane.mode, index, trace),
        settle: () => settle?.(),
      }));
      standing.laps.push({ timeUs: turn.trace.spanUs, roundTripMs: turn.roundTripMs });
      repeats += turn.repeats;
      isUnanimous &&= !firstResult || isSame(firstResult, turn.result);
      firstResult ??= turn.result;
      traces.set(lane.mode, turn.trace);
      onTurn?.(lane.mode, index, turn.result, standing);
    }
    return { index, traces };
  };

  let heat = 0;
  try {
    for (; heat < heatCount; heat++) {
      lastHeat = await runHeat(heat);
    }
  } catch (error) {
    if (!signal?.aborted) {
      throw error;
    }
    standings.forEach(({ laps }) => laps.splice(heat));
  }
  const byMode = new Map(lanes.map(({ mode }, number) => [mode, standings[number]]));
  return { standings: byMode, repeats, isUnanimous, lastHeat };
}
