// What every page shares: the theme, times that stay current, and refreshes that disturb nothing.
"use strict";

const root = document.documentElement;
if (localStorage.getItem("theme")) root.dataset.theme = localStorage.getItem("theme");

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
  dispatchEvent(new Event("themechange"));
}

function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Over plain HTTP there is no clipboard API, and the selection is what is left.
  navigator.clipboard?.writeText(source.textContent).then(() => (button.textContent = "Copied"));
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  if (target.matches("[data-copy]")) copy(target);
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

function relative(seconds) {
  const unit = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => Math.abs(seconds) >= size);
  if (!unit) return "just now";
  const amount = `${Math.floor(Math.abs(seconds) / unit[0])} ${unit[1]}`;
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}

function stopwatch(seconds) {
  const [h, m, s] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return h ? `${h}h ${two(m)}m` : m ? `${m}m ${two(s)}s` : `${s}s`;
}

setInterval(() => {
  for (const time of document.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dataset.since || time.dateTime)) / 1000;
    const words = time.dataset.since ? stopwatch(Math.max(seconds, 0)) : relative(seconds);
    if (time.textContent !== words) time.textContent = words;
  }
}, 1000);

// A region's markup, less what differs between two renderings of the same facts.
function substance(html) {
  const region = new DOMParser().parseFromString(html, "text/html").getElementById("live");
  region?.querySelectorAll("[name=csrfmiddlewaretoken]").forEach((input) => input.remove());
  region?.querySelectorAll("time").forEach((time) => (time.textContent = ""));
  return region?.outerHTML;
}

let shown, restore;
let pointerDown = false;
addEventListener("pointerdown", () => (pointerDown = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (pointerDown = false));

function isBeingUsed(region) {
  const selection = getSelection();
  const typing = document.activeElement.matches("input, select, textarea");
  return (
    pointerDown ||
    (typing && region.contains(document.activeElement)) ||
    (!selection.isCollapsed && region.contains(selection.anchorNode))
  );
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.id !== "live" || !detail.shouldSwap) return;
  const next = substance(detail.serverResponse);
  // No region in the reply means the login page: the session has ended.
  if (!next) location.reload();
  if (!next || next === shown || isBeingUsed(detail.target)) {
    detail.shouldSwap = false;
    return;
  }
  shown = next;
  const kept = [...detail.target.querySelectorAll("details[id], .scroll[id]")].map(
    ({ id, open, scrollLeft }) => [id, { open, scrollLeft }],
  );
  const href = detail.target.contains(document.activeElement) && document.activeElement.getAttribute("href");
  restore = () => {
    for (const [id, state] of kept) Object.assign(document.getElementById(id) ?? {}, state);
    if (href) document.querySelector(`#live a[href="${CSS.escape(href)}"]`)?.focus({ preventScroll: true });
  };
});

document.addEventListener("htmx:afterSwap", () => {
  restore?.();
  restore = undefined;
});
