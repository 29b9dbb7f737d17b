// The list of all samples, which `catalogue.py` writes in parts. Its rows are in the order of the keys.
"use strict";

const catalogue = {
  columns: {},
  facets: settings.facets.map((facet) => ({
    ...facet,
    choices: facet.choices.map((choice) => ({ ...choice, rows: [] })),
  })),

  /** Takes the next rows of each column, and those of them that each choice of each facet has. */
  receive(columns, members) {
    const append = (all, more) => more.forEach((one) => all.push(one));
    for (const [name, values] of Object.entries(columns)) append((this.columns[name] ??= []), values);
    this.facets.forEach((facet, place) => {
      facet.choices.forEach((choice, number) => append(choice.rows, members[place][number]));
    });
  },

  get size() {
    return this.columns.key?.length ?? 0;
  },

  /** Returns a row's choices in a facet. */
  choicesOf(facet, row) {
    return facet.choices.filter(({ rows }) => {
      let [low, high] = [0, rows.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (rows[middle] < row) low = middle + 1;
        else high = middle;
      }
      return rows[low] === row;
    });
  },

  badgesOf(row) {
    return this.facets
      .filter((facet) => facet.isBadge)
      .flatMap((facet) => this.choicesOf(facet, row))
      .map((choice) => element("span", `badge ${choice.tone}`, choice.value));
  },

  /** Returns the title and the text of each of a row's figures, by name. Its size is shown apart. */
  figuresOf(row) {
    const shown = settings.figures.filter(({ name }) => name !== "height" && name !== "width");
    const text = (value, digits) => (value === null ? "none" : digits ? value.toFixed(digits) : numeral(value));
    return new Map(shown.map(({ name, title, digits }) => [name, [title, text(this.columns[name][row], digits)]]));
  },

  /** Returns all rows by a column, falling if its name has a minus. Those with no value are last. */
  sorted(sort) {
    if (this.lastSort?.sort !== sort) {
      const [values, sign] = [this.columns[sort.replace(/^-/, "")], sort.startsWith("-") ? -1 : 1];
      const all = Uint32Array.from({ length: this.size }, (_, row) => row);
      if (sort !== "key" && this.size) {
        const known = all.filter((row) => values[row] !== null);
        const unknown = all.filter((row) => values[row] === null);
        all.set(known.sort((one, other) => sign * (values[one] - values[other]) || one - other));
        all.set(unknown, known.length);
      }
      this.lastSort = { sort, rows: all };
    }
    return this.lastSort.rows;
  },

  /** Returns the `rows` that the state asks for, and what the search `found` before any filter. */
  select() {
    const request = JSON.stringify([...state.filters, "sort"].map((name) => state.get(name)));
    if (this.lastSelection?.request === request) return this.lastSelection;
    const conditions = this.facets
      .filter((facet) => state.get(facet.name))
      .map((facet) => facet.choices.find(({ value }) => value === state.get(facet.name))?.rows ?? []);
    let found = null;
    if (Search.clean(state.get("q")) && this.size) {
      this.search ??= new Search(this.columns.key, this.columns.path);
      found = this.search.find(state.get("q"));
      conditions.push(found.rows);
    }
    const met = new Uint8Array(this.size);
    for (const rows of conditions) for (const row of rows) met[row]++;
    const rows = this.sorted(state.get("sort")).filter((row) => met[row] === conditions.length);
    for (const row of found?.exact ?? []) {
      const place = rows.indexOf(row);
      if (place > 0) rows.copyWithin(1, 0, place)[0] = row;
    }
    return (this.lastSelection = { request, rows, found });
  },
};
