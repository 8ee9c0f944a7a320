"use strict";
// Without this script the page shows everything, and has no controls.
document.documentElement.classList.add("scripted");

function setUpList(list) {
  const items = [...list.querySelectorAll("[data-item]")];
  const search = list.querySelector("input[type=search]");
  const boxes = [...list.querySelectorAll("input[type=checkbox]")];
  const more = list.querySelector("[data-more]");
  const page = Number(list.dataset.list);
  let limit = page;
  let texts;

  function show() {
    const words = search ? search.value.toLowerCase().split(/\s+/).filter(Boolean) : [];
    const without = new Set(boxes.filter((box) => !box.checked).map((box) => box.value));
    if (words.length) texts ??= items.map((item) => item.textContent.toLowerCase());
    let matches = 0;
    items.forEach((item, index) => {
      const wanted = !without.has(item.dataset.item) && words.every((word) => texts[index].includes(word));
      item.toggleAttribute("data-off", !wanted || ++matches > limit);
    });
    const shown = Math.min(matches, limit);
    const count = `${shown.toLocaleString("en")} of ${matches.toLocaleString("en")} shown`;
    list.querySelector("output").value = shown === items.length ? "" : matches ? count : "Nothing matches";
    more.hidden = shown === matches;
  }

  list.addEventListener("input", () => {
    limit = page;
    show();
  });
  more.addEventListener("click", () => {
    limit *= 3;
    show();
  });
  show();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1500);
  } catch {
    // Where the clipboard is denied, the command is at least selected.
  }
}

function find(rule) {
  const search = document.querySelector("#findings input[type=search]");
  search.value = search.value === rule ? "" : rule;
  search.dispatchEvent(new Event("input", { bubbles: true }));
  search.scrollIntoView({ block: "nearest" });
}

document.addEventListener("DOMContentLoaded", () => document.querySelectorAll("[data-list]").forEach(setUpList));
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.hasAttribute("data-copy")) copy(button);
  if (button?.dataset.find) find(button.dataset.find);
});
