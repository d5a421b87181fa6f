// Refreshes the regions marked data-live. The Live light is green only while that is happening.
"use strict";

/** How much longer than its turn a refresh may take, in milliseconds, before the page counts as behind. */
const GRACE = 10000;

const live = { shownAt: Date.now(), wait: 3000, trouble: "" };

/**
 * Swaps in a fresh region, keeping the focus, what is typed, what is unfolded, and how far each part is scrolled.
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 */
function swap(region, fresh) {
  const focusable = "a, button, summary, [tabindex]";
  const actionOf = (el) => el.form?.getAttribute("action");
  const identity = (el) => el.getAttribute("href") ?? el.dataset.open ?? el.dataset.copy ?? actionOf(el) ?? el.parentElement.id;
  const twins = (like) => all(focusable, region).filter((el) => el.tagName === like.tagName && identity(el) === identity(like));
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const place = focused && twins(focused).indexOf(focused);
  const scrolled = all("pre, .card", region).map((el) => [el.scrollLeft, el.scrollTop]);
  const typed = typedFields(region);
  all("details[id][open]", region).forEach(({ id }) => fresh.ownerDocument.getElementById(id)?.setAttribute("open", ""));
  if (region.innerHTML === fresh.innerHTML) return;
  for (const old of typed) {
    const field = all("input, textarea", fresh).find((el) => el.name === old.name && actionOf(el) === actionOf(old));
    if (field) field.value = old.value;
  }
  region.replaceChildren(...fresh.childNodes);
  all("pre, .card", region).forEach((el, i) => scrolled[i] && el.scrollTo(...scrolled[i]));
  if (focused) twins(focused)[place]?.focus({ preventScroll: true });
}

/** @type {(region: HTMLElement) => boolean} */
const selectedIn = (region) => !getSelection().isCollapsed && getSelection().getRangeAt(0).intersectsNode(region);

/** @returns {string} why the page must hold still, or "" */
function holding() {
  if (document.querySelector("dialog[open], form[aria-busy], [data-live] :is(input, textarea, select):focus")) return "a form is open";
  return all("[data-live]").some(selectedIn) ? "text is selected" : "";
}

const switchedOff = () => byId("live")?.ariaPressed === "false";

function showLiveness() {
  const light = byId("live"), held = holding(), late = Date.now() - live.shownAt > live.wait + GRACE;
  if (!light || light.hidden) return;
  const [state, word] =
    switchedOff() ? ["off", "Live"] : live.trouble || byId("problem") ? ["stale", "Not live"] : held ? ["held", "Paused"] : late ? ["held", "Behind"] : ["live", "Live"];
  light.dataset.state = state;
  if (light.textContent !== word) light.textContent = word;
  const asOf = `This is the page as of ${new Date(live.shownAt).toISOString().slice(11, 19)} UTC.`;
  const note = state === "off" ? `Not updating: Live is off. ${asOf}` : held ? `Not updating while ${held}. ${asOf}` : asOf;
  byId("held").hidden = state === "live" || state === "stale";
  if (byId("held").textContent !== note) byId("held").textContent = note;
}

/** @param {string} trouble @param {...(Node | string)} remedy */
function showTrouble(trouble, ...remedy) {
  if (trouble !== live.trouble) byId("stale").replaceChildren(`What you see may be out of date. ${trouble} `, ...remedy);
  byId("stale").hidden = !trouble || Boolean(byId("problem"));
  live.trouble = trouble;
}

function sessionEnded() {
  if (holding() || typedFields().length) return showTrouble("Your session has ended.", signInLink(), ".");
  location.assign("/login?" + new URLSearchParams({ next: location.pathname + location.search, error: "ended" }));
}

async function refresh() {
  const silent = "The collector is not answering.";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(40000) });
    const page = await pageOf(response);
    if (!("refresh" in document.body.dataset)) return;
    // A session that cannot be checked is sent to the login page, with the reason.
    const trouble = page.getElementById("problem")?.textContent ?? (response.ok ? "" : silent);
    if (!trouble && page.body.dataset.page === "login") return sessionEnded();
    showTrouble(trouble);
    if (trouble) return;
    if (page.body.dataset.page !== document.body.dataset.page || byId("problem")) return location.reload();
    const still = holding() || document.querySelector("a:active, button:active");
    for (const region of all("[data-live]")) {
      if (!still || region.id === "warnings" && !selectedIn(region)) swap(region, page.getElementById(region.id) ?? region);
    }
    if (!still) live.shownAt = Date.now();
  } catch {
    showTrouble(silent);
  }
}

// A page that is slow to make is asked for less often.
async function keepFresh() {
  if (byId("notice")) live.wait = 1000;
  while ("refresh" in document.body.dataset) {
    await new Promise((resolve) => setTimeout(resolve, live.wait));
    const began = performance.now();
    if (!document.hidden && !switchedOff()) await refresh();
    live.wait = Math.min(Math.max(3000, 5 * (performance.now() - began)), 20000);
    showLiveness();
  }
}

addEventListener("DOMContentLoaded", () => {
  if (!("refresh" in document.body.dataset && document.querySelector("[data-live]:not(#warnings), #problem"))) return;
  const light = byId("live");
  light?.removeAttribute("hidden");
  light?.addEventListener("click", () => { light.ariaPressed = String(switchedOff()); showLiveness(); });
  for (const event of ["selectionchange", "visibilitychange"]) document.addEventListener(event, showLiveness);
  setInterval(showLiveness, 1000);
  showLiveness();
  keepFresh();
});
