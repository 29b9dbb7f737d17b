// The gallery: its filters, and one page of cards whose pictures load as they come into view.
"use strict";

const gallery = {
  PAGE_SIZE: 60,
  search: document.querySelector("[data-state=q]"),
  pictures: new Map(),

  get pages() {
    return Math.max(Math.ceil(catalogue.select().rows.length / this.PAGE_SIZE), 1);
  },

  get page() {
    return clamp(parseInt(state.get("page"), 10) || 1, 1, this.pages);
  },

  update() {
    const selection = catalogue.select();
    if (this.shown?.selection !== selection || this.shown.page !== this.page) {
      this.shown = { selection, page: this.page };
      this.describe(selection);
      this.layOut(selection.rows.slice((this.page - 1) * this.PAGE_SIZE, this.page * this.PAGE_SIZE));
    }
    const note = this.noteOn(selection);
    Object.assign(byId("search-note"), { textContent: note, hidden: !note });
    for (const stage of this.pictures.keys()) this.draw(stage);
  },

  /** Says why the gallery may not show what was expected. */
  noteOn({ rows, found }) {
    const isUnknown = state.get("sample") && viewer.row < 0;
    if (catalogue.size < settings.rows) return "Files of the folder data/ are missing. Copy the report's whole folder.";
    if (isUnknown) return `The address names the sample ${state.get("sample")}, which is not on this page.`;
    if (found && !found.rows.length) return `No sample has this key or path, among all ${numeral(catalogue.size)}.`;
    if (rows.length) return found?.note ?? "";
    if (found) return `The search finds ${counted(found.rows.length, "sample")}, but the other filters leave none.`;
    return "No sample matches these filters.";
  },

  describe({ rows }) {
    const undrawn = rows.reduce((count, row) => count + (catalogue.columns.picture[row] === null), 0);
    const isFiltered = state.filters.some((name) => state.get(name));
    byId("matching").textContent =
      (isFiltered ? `${numeral(rows.length)} of ` : "") +
      counted(catalogue.size, "sample") +
      (undrawn ? `, ${numeral(undrawn)} without a picture` : "");
    byId("clear").hidden = !isFiltered;

    byId("pager").hidden = this.pages === 1;
    Object.assign(byId("page"), { value: this.page, max: this.pages });
    byId("pages").textContent = numeral(this.pages);
    for (const button of document.querySelectorAll("[data-turn]")) {
      button.disabled = this.page === (button.dataset.turn < 0 ? 1 : this.pages);
    }
  },

  layOut(rows) {
    nearby.disconnect();
    resized.disconnect();
    this.pictures.clear();
    byId("cards").replaceChildren(...Array.from(rows, (row) => this.card(row)));
  },

  card(row) {
    const { key, height, width, picture, detail } = catalogue.columns;
    const stage = element("div", "stage");
    if (picture[row] === null) stage.append(element("p", "absent", "Not drawn. Open it to see how."));
    else {
      stage.dataset.number = picture[row];
      nearby.observe(stage);
    }
    const [split] = catalogue.choicesOf(catalogue.facets.find(({ name }) => name === "split"), row);
    const wanted = [...settings.headline, state.get("sort").replace(/^-/, "")];
    const figures = [...catalogue.figuresOf(row)]
      .filter(([name]) => wanted.includes(name))
      .map(([, [title, text]]) => element("span", "", `${title} `, element("b", "", text)));
    const facts = [split.title, `${height[row]} × ${width[row]}`].map((text) => element("span", "", text));
    const caption = element(
      "div",
      "caption",
      element("span", "key", key[row]),
      element("span", "facts", ...facts, ...figures),
      element("span", "badges", ...catalogue.badgesOf(row)),
      element("span", "detail", detail?.[row] ?? ""),
    );
    const card = element("a", "card", stage, caption);
    Object.assign(card, { href: `#${new URLSearchParams({ sample: key[row] })}`, title: key[row] });
    card.dataset.row = row;
    return card;
  },

  async draw(stage) {
    const picture = this.pictures.get(stage);
    // The viewer covers the cards, so they wait until it closes.
    if (viewer.dialog.open || (picture.layer && picture.layer === picture.drawing.layers[state.layer])) return;
    if (await picture.show(Number(stage.dataset.number), state.layer)) picture.place();
  },

  /** Changes which samples are listed, and shows the first of them. */
  list(changes, { isStep = true, alwaysScrolls = false } = {}) {
    state.set({ page: null, sample: null, ...changes }, { isStep });
    if (alwaysScrolls || byId("gallery").getBoundingClientRect().top < 0) byId("gallery").scrollIntoView();
  },

  get noFilters() {
    return Object.fromEntries(state.filters.map((name) => [name, null]));
  },
};

const nearby = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting && entry.target.isConnected)) {
      nearby.unobserve(target);
      resized.observe(target);
      gallery.pictures.set(target, new Picture(target, { isSmall: true }));
      gallery.draw(target);
    }
  },
  { rootMargin: "400px" },
);

const resized = new ResizeObserver((entries) => {
  for (const { target } of entries) if (gallery.pictures.get(target)?.drawing) gallery.pictures.get(target).place();
});

for (const facet of catalogue.facets) {
  const select = document.querySelector(`select[data-state="${facet.name}"]`);
  for (const { title, value, rows } of facet.choices) {
    select.add(new Option(`${title} (${numeral(rows.length)})`, value));
  }
}

byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("controls").addEventListener("change", ({ target }) => {
  if (target.matches("select")) gallery.list({ [target.dataset.state]: target.value });
});
gallery.search.addEventListener("input", () => {
  const { search } = gallery;
  clearTimeout(gallery.timer);
  search.dataset.isTyping = "yes";
  gallery.timer = setTimeout(() => {
    delete search.dataset.isTyping;
    // Back undoes a search as a whole, and not letter by letter.
    gallery.list({ q: search.value }, { isStep: !state.get("q") || !search.value });
  }, 120);
});
byId("page").addEventListener("change", ({ target }) => gallery.list({ page: target.value || null }));
onClick("[data-turn]", (button) => gallery.list({ page: gallery.page + Number(button.dataset.turn) }));
onClick("#clear", () => gallery.list(gallery.noFilters));
onClick("[data-filter]", (link) => {
  const wanted = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
  gallery.list({ ...gallery.noFilters, sort: null, ...wanted }, { alwaysScrolls: true });
});

addEventListener("statechange", () => gallery.update());
addEventListener("popstate", () => state.read());
state.read();

// A link to a choice of samples opens at them. After a reload, Firefox looks for the old place before
// the cards are there, so the page keeps that place itself.
const arrival = performance.getEntriesByType("navigation")[0]?.type;
if (arrival === "navigate" && state.values.size) byId("gallery").scrollIntoView();
addEventListener("pagehide", () => sessionStorage.setItem(location.pathname, scrollY));
if (arrival === "reload") scrollTo(0, Number(sessionStorage.getItem(location.pathname) ?? scrollY));
