// The race on the page: its controls, its three lanes and its verdict.

import { afterDrawing, announce, find, onPress, say, setAvailable } from "../common/dom.js";
import { explain } from "../common/format.js";
import { hasGpu } from "../work/gpu.js";
import { MODES } from "../work/lane.js";
import { runRace } from "../work/race.js";
import { LaneView } from "./lane-view.js";
import { compareLanes, describeExpectation, describeOutcome } from "./verdict.js";

/** @typedef {import("../work/lane.js").Mode} Mode */
/** @typedef {import("../work/pipeline.js").Picture} Picture */
/** @typedef {import("../work/studio.js").Studio} Studio */
/** @typedef {import("./photo.js").Photo} Photo */

// The page's own defaults keep a CPU's race to a few seconds. A GPU can take larger photos, and
// its times are so short that it takes more of them to give a steady sum.
const GPU_MAX_SIDE = "640";
const GPU_HEAT_COUNT = "48";

export class Track {
  #startButton = find("#start");
  #heatCount = find("#heat-count", HTMLSelectElement);
  #maxSide = find("#max-side", HTMLSelectElement);
  #verdict = find("#verdict");
  #lanes = {
    sync: new LaneView("sync"),
    async: new LaneView("async"),
    replay: new LaneView("replay"),
  };
  #inspector;
  #onOpen;
  /** @type {Studio | undefined} */
  #studio;
  /** @type {Photo[]} */
  #photos = [];
  /**
   * Of the race under way.
   * @type {AbortController | undefined}
   */
  #stop;
  #isUntouched = true;

  /**
   * @param {import("./inspector.js").Inspector} inspector
   * @param {(photo: Photo, result: Picture) => void} onOpen
   */
  constructor(inspector, onOpen) {
    this.#inspector = inspector;
    this.#onOpen = onOpen;
    onPress(this.#startButton, () => (this.#stop ? this.#halt() : this.#start(MODES)));
    for (const mode of MODES) {
      onPress(this.#lanes[mode].soloButton, () => this.#start([mode]));
    }
    find(".controls").addEventListener("change", () => (this.#isUntouched = false));
    this.#resetLanes(MODES);
    this.#updateControls();
  }

  /** @param {Studio | undefined} studio */
  setStudio(studio) {
    this.#studio = studio;
    if (studio) {
      const { devices } = studio.client;
      find("#expectation").textContent = describeExpectation(devices);
      if (this.#isUntouched && hasGpu(devices)) {
        this.#maxSide.value = GPU_MAX_SIDE;
        this.#heatCount.value = GPU_HEAT_COUNT;
        this.#resetLanes(MODES);
      }
    }
    this.#updateControls();
  }

  /** @param {Photo[]} photos For the next race. */
  setPhotos(photos) {
    this.#photos = photos;
    this.#updateControls();
  }

  #updateControls() {
    const canStart = Boolean(this.#studio && this.#photos.length && !this.#stop);
    const canStop = Boolean(this.#stop && !this.#stop.signal.aborted);
    this.#startButton.textContent = !this.#stop ? "Race all three" : canStop ? "Stop" : "Stopping…";
    setAvailable(this.#startButton, canStart || canStop);
    MODES.forEach((mode) => setAvailable(this.#lanes[mode].soloButton, canStart));
    this.#heatCount.disabled = this.#maxSide.disabled = Boolean(this.#stop);
  }

  /** @param {readonly Mode[]} modes */
  #resetLanes(modes) {
    modes.forEach((mode) => this.#lanes[mode].reset(Number(this.#heatCount.value)));
  }

  #halt() {
    this.#stop?.abort();
    this.#updateControls();
  }

  /** @param {readonly Mode[]} modes */
  async #start(modes) {
    if (!this.#studio) {
      return;
    }
    this.#isUntouched = false;
    this.#stop = new AbortController();
    this.#updateControls();
    // Times from different races must not stand side by side, as if they could be compared.
    this.#resetLanes(MODES);
    this.#inspector.clear();
    const photos = this.#photos;
    try {
      this.#showOutcome(await this.#run(this.#studio, modes, photos, this.#stop.signal), photos);
    } catch (error) {
      say(this.#verdict, `The race ended early: ${explain(error)}.`, "bad");
    }
    this.#stop = undefined;
    this.#updateControls();
    this.#inspector.finish();
  }

  /**
   * @param {import("../work/race.js").Outcome} outcome
   * @param {Photo[]} photos
   */
  #showOutcome(outcome, photos) {
    const { lastHeat } = outcome;
    // A stop leaves the lanes at different photos, and one of them in a cancelled run.
    this.#inspector.clear();
    lastHeat?.traces.forEach(
      (trace, mode) => this.#inspector.show(mode, photos[lastHeat.index].name, trace));
    outcome.standings.forEach((standing, mode) => this.#lanes[mode].showStanding(standing));
    compareLanes(outcome).forEach((rival) => this.#lanes[rival.mode].showSpeedUp(rival));
    announce(this.#verdict, ...describeOutcome(outcome), outcome.isUnanimous);
  }

  /**
   * @param {Studio} studio
   * @param {readonly Mode[]} modes
   * @param {Photo[]} photos
   * @param {AbortSignal} signal
   */
  async #run(studio, modes, photos, signal) {
    const pictures = [];
    say(this.#verdict, "Preparing the photos…");
    for (const photo of photos) {
      pictures.push(await photo.pixels(Number(this.#maxSide.value)));
    }
    say(this.#verdict, modes.length > 1 ? "Racing. The lanes take turns." : `Running ${modes}.`);
    /**
     * A photo's results are all alike, so its thumbnails share the newest.
     * @type {Picture[]}
     */
    const results = [];
    const openers = photos.map((photo, index) => () => this.#onOpen(photo, results[index]));
    return runRace(studio, {
      modes,
      pictures,
      heatCount: Number(this.#heatCount.value),
      signal,
      settle: afterDrawing,
      onTrace: (mode, index, trace) => this.#inspector.show(mode, photos[index].name, trace),
      onTurn: (mode, index, result, standing) => {
        results[index] = result;
        this.#lanes[mode].showStanding(standing);
        this.#lanes[mode].gallery.add(result, `Open ${photos[index].name}`, openers[index]);
      },
    });
  }
}
