// A lane's thumbnails. It is one stop for the Tab key, and the arrow keys move within it.

import { html, stepOf } from "../common/dom.js";
import { paintThumbnail } from "./pixels.js";

// A longer race shows its latest results.
const MAX_THUMBNAILS = 48;

export class Gallery {
  #element;
  /** @type {HTMLElement[]} */
  #buttons = [];

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    element.addEventListener("keydown", (event) => {
      const index = this.#buttons.findIndex((button) => button === event.target);
      this.#buttons[index + stepOf(event)]?.focus();
    });
  }

  /**
   * Empties it, and lays out places for the results to come.
   * @param {number} count
   */
  reset(count) {
    this.#buttons = [];
    this.#element.classList.toggle("dense", count > 12);
    const length = Math.min(count, MAX_THUMBNAILS);
    this.#element.replaceChildren(...Array.from({ length }, () => html("span")));
  }

  /**
   * @param {import("../work/pipeline.js").Picture} picture
   * @param {string} label
   * @param {() => void} onOpen
   */
  add(picture, label, onOpen) {
    const attributes = { class: "thumbnail", title: label, "aria-label": label, tabindex: -1 };
    const button = html("button", attributes, paintThumbnail(picture));
    button.addEventListener("click", onOpen);
    const place = this.#element.children[this.#buttons.length];
    if (place) {
      place.replaceWith(button);
    } else {
      this.#removeOldest();
      this.#element.append(button);
    }
    this.#buttons.push(button);
    this.#buttons[0].tabIndex = 0;
  }

  removeLast() {
    this.#buttons.pop()?.replaceWith(html("span"));
  }

  #removeOldest() {
    const oldest = this.#buttons.shift();
    if (oldest === document.activeElement) {
      this.#buttons[0].focus({ preventScroll: true });
    }
    oldest?.remove();
  }
}
