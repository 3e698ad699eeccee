// The token comes in the address's fragment, which no server sees. It is then kept for this tab
// and taken out of the address bar, where a screenshot or a shared link would show it.

const KEY = "grd-token";

/** @param {string} text An address, its fragment, or a bare token. */
export function parseToken(text) {
  return (new URLSearchParams(text.split("#")[1]).get("token") ?? text).trim();
}

/** @param {string} token */
export function fragmentFor(token) {
  return `#${new URLSearchParams({ token })}`;
}

export function hasNewToken() {
  return location.hash.startsWith("#token=");
}

export function takeToken() {
  const given = hasNewToken() ? parseToken(location.hash) : undefined;
  try {
    if (given !== undefined) {
      sessionStorage.setItem(KEY, given);
      history.replaceState(null, "", location.pathname);
    }
    return sessionStorage.getItem(KEY) ?? "";
  } catch (refusal) {
    // This browser allows no storage, so the token stays in the address.
    return given ?? "";
  }
}
