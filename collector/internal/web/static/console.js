// The console's only script. Pages are whole without it; it adds refreshing,
// dialogs, copying, the theme switch, and signing in from a link.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

// Runs before the first paint. Storage may be forbidden, and then the system's theme applies.
try { root.dataset.theme = localStorage.getItem("outrigger.v1.theme") ?? ""; } catch {}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  try { localStorage.setItem("outrigger.v1.theme", root.dataset.theme); } catch {}
}

async function copy(button) {
  const text = byId(button.dataset.copy).textContent;
  let copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  if (!copied) { // the clipboard API is only for HTTPS and localhost
    const field = Object.assign(document.createElement("textarea"), { value: text });
    button.after(field);
    field.select();
    copied = document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = copied ? "Copied" : "Could not copy";
  setTimeout(() => { button.textContent = button.dataset.label; }, 1500);
}

addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.id === "theme") switchTheme();
  if (button.id === "live") button.ariaPressed = String(button.ariaPressed !== "true");
  if ("open" in button.dataset) byId(button.dataset.open).showModal();
  if ("close" in button.dataset) button.closest("dialog").close();
  if ("copy" in button.dataset) copy(button);
  if ("back" in button.dataset) history.back();
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

// A double click posts once, and a filter's URL holds only what is set.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") {
    event.preventDefault();
    const filled = [...new FormData(form)].filter(([, value]) => value !== "");
    location.assign(form.getAttribute("action") + (filled.length ? "?" + new URLSearchParams(filled) : ""));
  } else if (form.ariaBusy) {
    event.preventDefault();
  } else {
    form.ariaBusy = "true";
  }
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => { form.ariaBusy = null; }));

// The token travels in the fragment, which no server or log ever sees.
function signInFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  const form = byId("login");
  if (!token || !form) return;
  history.replaceState(null, "", location.pathname + location.search);
  form.elements.token.value = token;
  form.submit();
}
addEventListener("hashchange", signInFromLink);

// Swaps in a fresh region, keeping the focus, what is unfolded, and how far each part is scrolled.
function swap(region, fresh) {
  const focusable = "a, button, summary, [tabindex]";
  const identity = (el) => el.getAttribute("href") ?? el.dataset.open ?? el.dataset.copy ?? el.form?.getAttribute("action") ?? el.parentElement.id;
  const twins = (like) => all(focusable, region).filter((el) => el.tagName === like.tagName && identity(el) === identity(like));
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const place = focused && twins(focused).indexOf(focused);
  const scrolled = all("pre, .card", region).map((el) => [el.scrollLeft, el.scrollTop]);
  all("details[id][open]", region).forEach(({ id }) => fresh.ownerDocument.getElementById(id)?.setAttribute("open", ""));
  if (region.innerHTML === fresh.innerHTML) return;
  region.replaceChildren(...fresh.childNodes);
  all("pre, .card", region).forEach((el, i) => scrolled[i] && el.scrollTo(...scrolled[i]));
  if (focused) twins(focused)[place]?.focus({ preventScroll: true });
}

const inUse = () => document.querySelector("dialog[open], form[aria-busy], a:active, button:active") || !getSelection().isCollapsed;

async function refresh() {
  let trouble = "The collector is not answering.";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(40000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A session that cannot be checked is sent to the login page, with the reason.
    const problem = page.getElementById("problem");
    trouble = problem?.textContent ?? (response.ok ? "" : trouble);
    if (!trouble && (page.body.dataset.page !== document.body.dataset.page || byId("problem"))) return location.reload();
    if (!trouble && !inUse()) {
      for (const region of all("[data-live]")) swap(region, page.getElementById(region.id) ?? region);
    }
  } catch {}
  byId("stale").textContent = `What you see may be out of date. ${trouble}`;
  byId("stale").hidden = !trouble || Boolean(byId("problem"));
}

// A page that is slow to make is asked for less often.
async function keepFresh() {
  for (let wait = byId("notice") ? 1000 : 3000; ; ) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    const began = performance.now();
    if (!document.hidden && byId("live")?.ariaPressed !== "false" && !inUse()) await refresh();
    wait = Math.min(Math.max(3000, 5 * (performance.now() - began)), 20000);
  }
}

addEventListener("DOMContentLoaded", () => {
  signInFromLink();
  if (byId("notice")) {
    history.replaceState(null, "", location.pathname);
    setTimeout(() => byId("notice").remove(), 8000);
  }
  if ("refresh" in document.body.dataset && document.querySelector("[data-live]:not(#warnings), #problem")) {
    byId("live")?.removeAttribute("hidden");
    keepFresh();
  }
});
