// Sends forms. One that is refused stays as it was typed, and says what became of it.
"use strict";

/** A link to sign in from another tab, which leaves this page as it is. */
function signInLink() {
  return Object.assign(document.createElement("a"), { href: "/login", target: "_blank", textContent: "Sign in again in a new tab" });
}

/**
 * @param {HTMLFormElement} form
 * @param {...(Node | string)} reason
 */
function refuse(form, ...reason) {
  const banner = Object.assign(document.createElement("p"), { className: "banner bad refusal", role: "alert" });
  banner.append(...reason);
  const buttons = all(":scope > .actions", form).at(-1);
  if (buttons) buttons.before(banner); else form.append(banner);
  banner.scrollIntoView({ block: "nearest" });
  form.ariaBusy = null;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} action
 * @param {URLSearchParams} body
 */
async function post(form, action, body) {
  form.ariaBusy = "true";
  all(".refusal", form).forEach((banner) => banner.remove());
  const unknown = "The collector did not answer. It may or may not have been done: look in Audit before you try again.";
  try {
    const response = await fetch(action, { method: "POST", body, headers: { "Outrigger-Form": "1" }, signal: AbortSignal.timeout(90000) });
    if (response.redirected) {
      if (new URL(response.url).pathname !== "/login") return location.assign(response.url);
      return refuse(form, "Nothing was done, because your session has ended. ", signInLink(), ", then send this form again.");
    }
    const page = await pageOf(response);
    if (!response.ok) return refuse(form, ...(page.getElementById("problem")?.childNodes ?? [unknown]));
    // The answer is itself a page, such as a preview of something too private for a URL.
    document.title = page.title;
    document.body.replaceWith(page.body);
  } catch {
    refuse(form, unknown);
  }
}

// A double click posts once, and a filter's URL holds only what is set.
addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.pathname;
  if (action === "/login" || action === "/logout") return;
  event.preventDefault();
  const fields = [...new FormData(form, submitter)];
  if ((submitter?.getAttribute("formmethod") ?? form.getAttribute("method")) !== "post") {
    const filled = fields.filter(([, value]) => value !== "");
    location.assign(action + (filled.length ? "?" + new URLSearchParams(filled) : ""));
  } else if (!form.ariaBusy) {
    post(form, action, new URLSearchParams(fields));
  }
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => { form.ariaBusy = null; }));

/** @type {(within?: ParentNode) => HTMLInputElement[]} The text fields of actions that someone has typed in. */
const typedFields = (within = document) =>
  all("form[method=post] :is(input, textarea)", within).filter((field) => field.value !== field.defaultValue && !field.matches("[type=checkbox], [type=radio]"));
