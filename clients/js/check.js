// Checks of what callers pass. They throw at the call, before anything is sent.

/** @param {unknown} value */
export function describe(value) {
  if (typeof value === "string") {
    return JSON.stringify(value.slice(0, 40));
  }
  if (value instanceof Promise) {
    return "a Promise (is an await missing?)";
  }
  if (Object(value) === value) {
    return `a value of type ${Object(value).constructor?.name ?? "Object"}`;
  }
  return typeof value === "bigint" ? `${value}n` : String(value);
}

/**
 * A misspelt option would otherwise be ignored.
 * @param {string} call
 * @param {unknown} options
 * @param {readonly string[]} names
 */
export function checkOptions(call, options, names) {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    const form = `{${names.join(", ")}}`;
    throw new TypeError(`${call}: expected options ${form}, but got ${describe(options)}`);
  }
  for (const name of Object.keys(options)) {
    if (!names.includes(name)) {
      throw new TypeError(`${call}: there is no option "${name}"; it takes ${names.join(", ")}`);
    }
  }
}

/**
 * @param {string} what
 * @param {unknown} value
 * @param {readonly string[]} choices
 */
export function checkChoice(what, value, choices) {
  if (typeof value !== "string" || !choices.includes(value)) {
    throw new TypeError(`${what} must be one of ${choices.join(", ")}, but is ${describe(value)}`);
  }
}

/**
 * @param {string} what
 * @param {number} value
 * @param {number} least
 * @param {number} [most]
 */
export function checkInteger(what, value, least, most = Number.MAX_SAFE_INTEGER) {
  if (!Number.isInteger(value) || value < least || value > most) {
    const range = most === Number.MAX_SAFE_INTEGER ? `${least} up` : `${least} to ${most}`;
    throw new RangeError(`${what} must be a whole number from ${range}, but is ${describe(value)}`);
  }
}

/**
 * @param {string} call
 * @param {number | undefined} timeoutMs
 * @param {number} [least]
 */
export function encodeTimeout(call, timeoutMs, least = 0) {
  if (timeoutMs === undefined || timeoutMs === Infinity) {
    return undefined;
  }
  const whole = typeof timeoutMs === "number" ? Math.ceil(timeoutMs) : timeoutMs;
  checkInteger(`${call}: timeoutMs`, whole, least, 0xffffffff);
  return whole;
}
