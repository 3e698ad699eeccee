// The page's connection to the daemon, and what the header and the notice say of it.

import { connect } from "../grd/grd.js";
import { hasGpu } from "../work/gpu.js";
import { stayConnected } from "../work/session.js";
import { find, html, say } from "./dom.js";
import { fragmentFor, hasNewToken, parseToken, takeToken } from "./token.js";

/** @typedef {import("../grd/grd.js").Client} Client */

/**
 * @typedef {object} Page
 * @property {(client: Client, dial: import("../work/session.js").Dial) => void} onUp
 * @property {() => void} onDown
 */

/** @param {readonly import("../grd/grd.js").Device[]} devices */
function describeDevices(devices) {
  const names = [...new Set(devices.map(({ name }) => name))].map((name) => {
    const count = devices.filter((device) => device.name === name).length;
    return count > 1 ? `${count} × ${name}` : name;
  });
  return `${names.join(" + ")}${hasGpu(devices) ? "" : " · no GPU"}`;
}

function makeTokenForm() {
  const input = html("input", { type: "password", autocomplete: "off", required: "" });
  const form = html("form", {},
    html("label", {}, "Token or address", input), html("button", {}, "Connect"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = fragmentFor(parseToken(input.value));
  });
  return form;
}

/**
 * Shows a problem that stops the whole page.
 * @param {string} title
 * @param {string} advice
 * @param {Node[]} more
 */
export function showNotice(title, advice, ...more) {
  const notice = find("#notice");
  // A screen reader would repeat it at every retry.
  if (notice.firstChild?.textContent !== title) {
    notice.replaceChildren(html("strong", {}, title), html("p", {}, advice), ...more);
  }
}

/**
 * @param {import("../grd/grd.js").GrdError} error
 * @param {boolean} wasUp
 */
function showFailure({ code, message }, wasUp) {
  const retrying = "This page connects again by itself when grd is back there. "
    + "A new start of demos/run prints a new address to open.";
  if (code === "unauthorized") {
    showNotice("grd refused this token.", "Each start of demos/run makes a new one. Open the "
      + "address that it printed last, or paste it here.", makeTokenForm());
  } else if (code !== "connection") {
    showNotice("grd will not take this page now.", `It says: ${message}. The page keeps trying.`);
  } else {
    showNotice(wasUp ? "The connection to grd was lost." : "grd does not answer.",
      `Check that it still runs at ${location.host}. ${retrying}`);
  }
}

/**
 * Connects, and tells the page each time that the daemon comes or goes.
 * @param {import("../grd/grd.js").ConnectOptions} options
 * @param {Page} page
 */
export function connectPage(options, page) {
  const chip = find("#device");
  const token = takeToken();
  let isRefused = false;
  // Opening an address that differs only in its token does not load the page again. The other
  // page's link brings the token in use, and must not cost this one its photos or its race.
  addEventListener("hashchange",
    () => hasNewToken() && (takeToken() !== token || isRefused) && location.reload());
  if (!token) {
    say(chip, "Not connected", "bad");
    showNotice("This page needs a token.", "Open the whole address that demos/run printed, or "
      + "paste what the daemon's token_file holds.", makeTokenForm());
    page.onDown();
    return;
  }
  for (const link of document.querySelectorAll("a[target]")) {
    link.setAttribute("href", link.getAttribute("href") + fragmentFor(token));
  }

  /** @type {import("../work/session.js").Dial} */
  const dial = (more) => connect({ ...more, token });
  let wasUp = false;
  stayConnected(() => dial(options), {
    onUp(client) {
      wasUp = true;
      find("#notice").replaceChildren();
      say(chip, describeDevices(client.devices), "good");
      page.onUp(client, dial);
    },
    onDown(error) {
      isRefused = error.code === "unauthorized";
      say(chip, "Not connected", "bad");
      showFailure(error, wasUp);
      page.onDown();
    },
  });
}
