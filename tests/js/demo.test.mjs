// The web demo's work with the daemon, without a browser. It goes over TCP, as the page's does.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, it } from "node:test";

import { describeOutcome } from "../../demos/web/race/verdict.js";
import { crash } from "../../demos/web/work/crash.js";
import { MODES } from "../../demos/web/work/lane.js";
import { DEFAULT_LOOK } from "../../demos/web/work/plan.js";
import { runRace } from "../../demos/web/work/race.js";
import { Retoucher } from "../../demos/web/work/retoucher.js";
import { Standing } from "../../demos/web/work/standing.js";
import { openStudio } from "../../demos/web/work/studio.js";
import { Daemon, toolbox } from "./harness.mjs";

const KERNELS = new URL("../../demos/image_pipeline/kernels.cu", import.meta.url);

function makePicture(width, height, channelCount) {
  const channels = Array.from({ length: channelCount }, (_, channel) => Uint8Array.from(
    { length: width * height },
    (_, index) => 128 + 127 * Math.sin(index % width / (9 + channel)) * Math.cos(index / 999)));
  return { width, height, channels };
}

describe("the web demo's work", () => {
  let daemon, studio, pictures;

  before(async () => {
    daemon = await Daemon.start({ cpu_threads: 2 });
    const dial = (options) =>
      daemon.connect({ address: daemon.url, token: daemon.token, ...options });
    studio = await openStudio(await dial(), dial, readFileSync(KERNELS, "utf8"));
    // A GPU gets a photo's size, so that the times reported below are like the page's.
    const side = studio.client.devices[0].kind === "cuda" ? 512 : 128;
    pictures = [makePicture(side, side, 3), makePicture(1, 70, 1), makePicture(47, 33, 3)];
  });
  after(async () => {
    try {
      await studio.client.close();
    } finally {
      await daemon.stop();
    }
  });

  /** The result of a picture that has its arrays to itself. */
  async function renderAlone(picture, look) {
    const retoucher = new Retoucher(studio, picture.width * picture.height);
    const { result } = await retoucher.render(picture, look);
    await retoucher.close();
    return result;
  }

  async function race(rules) {
    const expected = [];
    for (const picture of pictures) {
      expected.push(await renderAlone(picture, DEFAULT_LOOK));
      assert.notDeepEqual(expected.at(-1).channels, picture.channels);
    }
    const onTurn = (mode, index, result) => {
      assert.deepEqual(result, expected[index], mode);
      rules.onTurn?.();
    };
    const outcome = await runRace(studio, { modes: MODES, pictures, ...rules, onTurn });
    assert.ok(outcome.isUnanimous);
    return outcome;
  }

  it("every lane runs the same pictures, and the events time them", async (context) => {
    const traces = new Map();
    const onTrace = (mode, index, trace) => index === 0 && traces.set(mode, trace);
    const outcome = await race({ heatCount: 12, onTrace });
    const { standings, repeats } = outcome;
    context.diagnostic(`${studio.client.devices[0].name}: ${describeOutcome(outcome).join(" ")}`);
    assert.equal(repeats, 0);
    for (const [mode, { count, timeUs, roundTripMs }] of standings) {
      const { tasks, spanUs, peakOverlap } = traces.get(mode);
      const streams = new Set(tasks.map(({ stream }) => stream));
      context.diagnostic(`${mode}: ${timeUs} us in grd, ${roundTripMs.toFixed(1)} ms round trip; `
        + `the largest took ${spanUs} us, ${peakOverlap} at once, on streams [${[...streams]}]`);
      assert.equal(count, 12);
      assert.ok(timeUs > 0 && timeUs < roundTripMs * 1000);
      assert.equal(tasks.length, mode === "replay" ? 1 : 42);
      assert.ok(tasks.every((task) => task.queued_us <= task.start_us));
      assert.ok(mode !== "async" || streams.size > 1);
    }
    assert.equal(traces.get("sync").peakOverlap, 1);
  });

  it("a race that is stopped ends with its lanes level", async () => {
    const stop = new AbortController();
    let turnCount = 0;
    const onTurn = () => turnCount++;
    // That is in the warm-up of the second heat's second turn.
    const onTrace = () => turnCount === 4 && stop.abort();
    const rules = { heatCount: 99, signal: stop.signal, onTurn, onTrace };
    const { standings, lastHeat } = await race(rules);
    assert.equal(turnCount, 4);
    assert.deepEqual([...standings.values()].map(({ count }) => count), [1, 1, 1]);
    assert.equal(lastHeat.index, 0);
    for (const [mode, { timeUs }] of standings) {
      assert.equal(lastHeat.traces.get(mode).spanUs, timeUs);
    }
  });

  it("a race goes on through a crash", async (context) => {
    const stop = new AbortController();
    let crashing;
    let turnsLeft = Infinity;
    const onTurn = () => {
      crashing ??= crash(studio.dial).finally(() => (turnsLeft = 2 * MODES.length));
      if (--turnsLeft === 0) {
        stop.abort();
      }
    };
    const { repeats } = await race({ heatCount: Infinity, signal: stop.signal, onTurn });
    const { cause, recoveryMs, isIntact } = await crashing;
    context.diagnostic(`${cause}; back in ${recoveryMs.toFixed()} ms; ${repeats} turns repeated`);
    assert.match(cause, /write_to_null.*illegal/);
    assert.ok(isIntact);
    assert.ok(repeats > 0);
    // A GPU that is slow to report the fault has the kernel run again alone, and restarts twice.
    assert.ok([1, 2].includes((await studio.client.status()).restarts));
  });

  it("only the newest retouch is delivered, and stale tasks are cancelled", async () => {
    const [picture] = pictures;
    const look = { sharpening: 5, blur: 2 };
    const expected = await renderAlone(picture, look);
    // A client in sync mode issues nothing behind a slow kernel, so all of that can be cancelled.
    const client = await studio.dial({ execution: "sync" });
    const slow = await openStudio(client, studio.dial, studio.source);
    const retoucher = new Retoucher(slow, picture.width * picture.height);
    (await toolbox(client)).nap.launch({ grid: 1, block: 1 }, null, 1000);

    const sent = retoucher.render(picture, DEFAULT_LOOK);
    await client.status();
    const unsent = retoucher.render(picture, { sharpening: 1, blur: 1 });
    const newest = retoucher.render(picture, look);
    assert.deepEqual([await sent, await unsent], [undefined, undefined]);
    assert.deepEqual((await newest).result, expected);
    assert.equal(retoucher.cancelledCount, 42);
    await client.close();
  });
});

describe("the web demo's verdict", () => {
  function judge(timesByMode) {
    const standings = new Map(Object.entries(timesByMode).map(([mode, times]) => {
      const laps = times.map((timeUs) => ({ timeUs, roundTripMs: 1 }));
      return [mode, Object.assign(new Standing(), { laps })];
    }));
    return describeOutcome({ standings, repeats: 0, isUnanimous: true })[0];
  }
  const steady = (timeUs, count = 12) => Array(count).fill(timeUs);

  it("names a steady gain, and a steady loss", () => {
    const verdict = judge({ sync: steady(100), async: steady(50), replay: steady(125) });
    assert.equal(verdict, "grd ran async at 2.00× and replay at 0.80× the speed of sync.");
  });

  it("does not call a gain that one stall of sync's has made", () => {
    const sync = [900, ...steady(100, 11)];
    const verdict = judge({ sync, async: steady(101), replay: steady(50) });
    assert.match(verdict, /^grd ran replay at .*; async is too close to call/);
  });

  it("does not call a race of a few photos", () => {
    assert.match(judge({ sync: steady(100, 3), async: steady(50, 3) }), /too short, to call/);
  });
});
