// What the other scripts share, and the parts of a page that lie outside the gallery.
// Keys and names only ever reach the page as text.
"use strict";

const byId = (id) => document.getElementById(id);
const settings = JSON.parse(byId("settings").textContent);
const numeral = (number) => number.toLocaleString("en");
const counted = (count, noun) => `${numeral(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Calls `handle` with the nearest element that matches a selector, whenever one is clicked. */
function onClick(selector, handle) {
  document.addEventListener("click", (event) => {
    const target = event.target.closest(selector);
    if (!target || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    handle(target);
  });
}

// The address holds the gallery's state, so a link to a section must not replace it.
onClick("nav a", (link) => byId(link.hash.slice(1)).scrollIntoView());

onClick(".plot g", (mark) => {
  const plot = mark.closest(".plot");
  for (const one of plot.querySelectorAll("g")) one.classList.toggle("is-chosen", one === mark);
  plot.querySelector("output").textContent = mark.querySelector("title").textContent;
});

onClick("[data-copy]", async (button) => {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
});

// Phones hide scroll bars, so a box that holds more than it shows says so.
for (const box of document.querySelectorAll(".scrolls")) {
  const hint = element("p", "scroll-hint");
  hint.hidden = true;
  box[box.matches(".whole") ? "before" : "after"](hint);
  new ResizeObserver(() => {
    const ways = [];
    if (box.scrollWidth > box.clientWidth + 1) ways.push("sideways");
    if (box.scrollHeight > box.clientHeight + 1) ways.push("down");
    hint.hidden = !ways.length;
    hint.textContent = `Scroll ${ways.join(" and ")} for more.`;
  }).observe(box);
}
