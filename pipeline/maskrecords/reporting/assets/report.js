// The gallery's filters, switches and viewer. Names are only ever read as text.
"use strict";

const gallery = document.getElementById("gallery");
const controls = document.getElementById("controls");
const viewer = document.getElementById("viewer");
const cards = [...document.querySelectorAll("#cards .card")];
const fields = controls.elements;
const FILTERS = ["split", "class", "finding"];
let viewed = null;

function matches(card) {
  const has = (name) =>
    !fields[name].value || card.dataset[name].split(" ").includes(fields[name].value);
  const key = card.querySelector(".key").textContent.toLowerCase();
  return FILTERS.every(has) && key.includes(fields.key.value.toLowerCase());
}

function update() {
  for (const card of cards) card.hidden = !matches(card);
  const count = cards.filter((card) => !card.hidden).length;
  document.getElementById("matching").textContent = `${count.toLocaleString("en")} shown`;
  document.getElementById("no-match").hidden = count > 0;
  for (const layer of ["overlay", "masks", "boxes", "tags"]) {
    gallery.classList.toggle(`no-${layer}`, !fields[layer].checked);
  }
  gallery.classList.toggle("brighten", fields.brighten.checked);
}

function view(card) {
  viewed = card;
  const copy = card.cloneNode(true);
  for (const name of ["id", "hidden", "tabindex"]) copy.removeAttribute(name);
  document.getElementById("viewed").replaceChildren(copy);
  if (!viewer.open) viewer.showModal();
}

function step(by) {
  const shown = cards.filter((card) => !card.hidden || card === viewed);
  view(shown.at((shown.indexOf(viewed) + by) % shown.length));
}

function showFinding(kind) {
  for (const name of [...FILTERS, "key"]) fields[name].value = "";
  fields.finding.value = kind;
  update();
}

controls.addEventListener("input", update);
controls.addEventListener("change", update);
controls.addEventListener("submit", (event) => event.preventDefault());

document.addEventListener("click", (event) => {
  const within = (selector) => event.target.closest(selector);
  if (within("#cards .card")) {
    view(within(".card"));
  } else if (within("a.member")) {
    event.preventDefault();
    view(document.querySelector(within("a.member").hash));
  } else if (within("[data-shows]")) {
    showFinding(within("[data-shows]").dataset.shows);
  } else if (within("[data-step]")) {
    step(Number(within("[data-step]").dataset.step));
  } else if (within("#toggle")) {
    fields.overlay.click();
  } else if (within("#close") || event.target === viewer) {
    viewer.close();
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (viewer.open) {
    if (event.key === "ArrowLeft") step(-1);
    if (event.key === "ArrowRight") step(1);
    if (event.key.toLowerCase() === "o") fields.overlay.click();
  } else if (event.key === "Enter" && event.target.matches("#cards .card")) {
    event.preventDefault();
    view(event.target);
  }
});
