// Pages are whole without scripts. This one adds dialogs, copying, the theme switch, and signing in from a link.
"use strict";

const root = document.documentElement;
/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
/** @type {(id: string) => HTMLElement | null} */
const byId = (id) => document.getElementById(id);
/** @type {(response: Response) => Promise<Document>} */
const pageOf = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

// Runs before the first paint. Storage may be forbidden, and then the system's theme applies.
try { root.dataset.theme = localStorage.getItem("outrigger.v1.theme") ?? ""; } catch {}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  try { localStorage.setItem("outrigger.v1.theme", root.dataset.theme); } catch {}
}

/** @param {HTMLButtonElement} button */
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

addEventListener("DOMContentLoaded", () => {
  signInFromLink();
  if (!byId("notice")) return;
  const address = new URL(location.href);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
  setTimeout(() => byId("notice")?.remove(), 8000);
});
