// The page's state lives in the address, so that Back, a reload and a shared link all keep it.
"use strict";

const state = {
  defaults: {
    sort: settings.order,
    page: "1",
    view: settings.models.length ? "errors" : "labels",
    of: "a",
    overlay: "1",
    fill: "1",
    boxes: "0",
    names: "1",
    brighten: "0",
  },
  filters: ["q", ...settings.facets.map((facet) => facet.name)],
  values: new URLSearchParams(),

  get(name) {
    return this.values.get(name) ?? this.defaults[name] ?? "";
  },

  isOn(name) {
    return this.get(name) === "1";
  },

  /** The name of the layer that is drawn. */
  get layer() {
    const view = this.get("view");
    return view === "labels" ? view : `${view}-${this.get("of")}`;
  },

  /** Takes new values, of which null is the default. With `isStep`, Back undoes the change. */
  set(changes, { isStep = false } = {}) {
    for (const [name, value] of Object.entries(changes)) {
      if (value === null || String(value) === (this.defaults[name] ?? "")) this.values.delete(name);
      else this.values.set(name, value);
    }
    history[isStep ? "pushState" : "replaceState"](null, "", `#${this.values}`);
    dispatchEvent(new Event("statechange"));
  },

  read() {
    this.values = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
    // An address may have been typed, or be that of another page in the same folder.
    for (const name of ["view", "of", "sort"]) {
      const offered = document.querySelectorAll(`button[data-state=${name}], [data-state=${name}] option`);
      if (![...offered].some((one) => one.value === this.get(name))) this.values.delete(name);
    }
    dispatchEvent(new Event("statechange"));
  },
};

addEventListener("statechange", () => {
  for (const control of document.querySelectorAll("[data-state]")) {
    const value = state.get(control.dataset.state);
    if (control.type === "checkbox") control.checked = value === "1";
    else if (control.type === "button") control.setAttribute("aria-pressed", control.value === value);
    else if (control.value !== value && !control.dataset.isTyping) control.value = value;
    if (control.matches("select")) control.classList.toggle("is-set", state.values.has(control.dataset.state));
  }
  document.body.dataset.view = state.get("view");
  for (const name of ["overlay", "fill", "boxes", "names", "brighten"]) {
    document.body.classList.toggle(`with-${name}`, state.isOn(name));
  }
});

onClick("button[data-state]", ({ dataset, value }) => {
  // The labels are the same for both models, so choosing one shows its prediction.
  const view = dataset.state === "of" && state.get("view") === "labels" ? { view: "prediction" } : {};
  state.set({ [dataset.state]: value, ...view });
});

document.addEventListener("change", ({ target }) => {
  if (target.type === "checkbox") state.set({ [target.dataset.state]: Number(target.checked) });
});
