// Takes a reader's corrections, keeps them in the browser, and saves them as a file for `--corrections`.
"use strict";

const prefix = `noc-lightning ${document.body.dataset.report} `;
const articles = [...document.querySelectorAll("article")];
const cardOf = (article) => JSON.parse(article.dataset.card);
const keyOf = ({ photo, file, number }) => prefix + JSON.stringify([photo, file, number]);
const captionsAsShown = new Map(articles.map((article) => [article, article.querySelector(".noc-caption").cloneNode(true)]));

// The browser's storage is shared by the report's pages. Where it is switched off, leaving the page asks first.
const unstored = new Map();
let isSaved = false;

function corrections() {
  const all = new Map();
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(prefix)) all.set(key, JSON.parse(localStorage[key]));
  } catch {}
  return new Map([...all, ...unstored]);
}

function store(key, correction) {
  unstored.delete(key);
  try {
    if (correction) localStorage.setItem(key, JSON.stringify(correction));
    else localStorage.removeItem(key);
  } catch {
    if (correction) unstored.set(key, correction);
  }
}

function correct(article, change) {
  const { photo, file, number, was } = cardOf(article);
  const key = keyOf(cardOf(article));
  const correction = { shows: [], shows_not: [], ...corrections().get(key), photo, file, number, was, time: Date.now() };
  change(correction);
  store(key, correction);
  isSaved = false;
  show([article]);
}

function show(changed) {
  const all = corrections();
  for (const article of changed) {
    const card = cardOf(article);
    const correction = all.get(keyOf(card));
    const isEdited = correction?.caption !== undefined && correction.caption !== card.was;
    const caption = captionsAsShown.get(article).cloneNode(true);
    if (isEdited) caption.textContent = correction.caption || "(left to the captioner)";
    article.querySelector(".noc-caption").replaceWith(caption);
    article.classList.toggle("checked", Boolean(correction));
    article.querySelector("[data-action=undo]").hidden = !correction;
    for (const button of article.querySelectorAll("button[value]")) {
      button.setAttribute("aria-pressed", Boolean(correction?.[button.dataset.action].includes(button.value)));
    }
    article.querySelector("output").textContent = [
      ...(correction?.caption === undefined ? [] : [isEdited ? "Edited" : "Accepted"]),
      ...(correction?.shows ?? []).map((name) => `Shows ${name}`),
      ...(correction?.shows_not ?? []).map((name) => `Not ${name}`),
    ].join(", ");
  }
  document.getElementById("save").disabled = !all.size;
  document.getElementById("status").textContent = isSaved
    ? `Now run the same command again, with --corrections and the downloaded ${fileName()}`
    : all.size ? `${all.size} checked, and not yet brought back` : "";
}

function teach(article, name, verdict) {
  correct(article, (correction) => {
    for (const list of ["shows", "shows_not"]) correction[list] = correction[list].filter((other) => other !== name);
    correction[verdict].push(name);
  });
}

// A field that Enter or leaving it confirms, and that Escape drops.
function ask(article, field, confirm) {
  let isDropped = false;
  field.addEventListener("keydown", (event) => {
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) return;
    event.preventDefault();
    isDropped = event.key === "Escape";
    article.focus();
  });
  field.addEventListener("blur", () => {
    if (!isDropped) confirm(field.value.trim());
    if (document.activeElement === field) return; // only the window was left
    field.remove();
    show([article]);
  });
  field.focus();
}

const actions = {
  accept(article) {
    correct(article, (correction) => (correction.caption ??= cardOf(article).was));
    move(article, 1);
  },
  edit(article) {
    const caption = article.querySelector(".noc-caption");
    const field = Object.assign(document.createElement("textarea"), { rows: 3, ariaLabel: "Caption", maxLength: 20000 });
    field.value = corrections().get(keyOf(cardOf(article)))?.caption ?? cardOf(article).was;
    caption.hidden = true;
    caption.after(field);
    ask(article, field, (text) => correct(article, (correction) => (correction.caption = text)));
  },
  shows: (article, name) => teach(article, name, "shows"),
  shows_not: (article, name) => teach(article, name, "shows_not"),
  other(article) {
    const names = [...document.getElementById("names").options].map((option) => option.value);
    const field = Object.assign(document.createElement("input"), { placeholder: "This is…", ariaLabel: "Name" });
    field.setAttribute("list", "names");
    article.querySelector("output").before(field);
    ask(article, field, (typed) => {
      const fitting = names.filter((name) => typed && name.toLowerCase().startsWith(typed.toLowerCase()));
      const name = fitting.length === 1 ? fitting[0] : fitting.find((name) => name.length === typed.length);
      if (name) teach(article, name, "shows");
      else if (typed) setTimeout(() => (article.querySelector("output").textContent = `No one object is called ${typed}`));
    });
  },
  undo(article) {
    store(keyOf(cardOf(article)), null);
    article.focus();
    show([article]);
  },
};

function move(from, step) {
  const visible = articles.filter((article) => article.offsetParent);
  const target = from ? visible[visible.indexOf(from) + step] : visible[0];
  const link = document.querySelector(step > 0 ? "a.next" : "a.previous");
  if (target) {
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest" });
  } else if (link) {
    location.href = link.href + (step > 0 ? "#first" : "#last");
  }
}

const fileName = () => `${document.body.dataset.name}.corrections.json`;

function save() {
  const content = { format: "noc-lightning corrections", version: 1, photos: [...corrections().values()] };
  const url = URL.createObjectURL(new Blob([JSON.stringify(content, null, 1)], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href: url, download: fileName() }).click();
  isSaved = true;
  show([]);
}

const KEYS = { a: "accept", e: "edit", y: "shows", n: "shows_not", o: "other", u: "undo" };

document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea, input[list]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const article = event.target.closest("article");
  if (key === "j" || key === "k") move(article, key === "j" ? 1 : -1);
  else if (key === "s") document.getElementById("save").click();
  else if (article && key in KEYS) article.querySelector(`[data-action=${KEYS[key]}]`)?.click();
  else return;
  event.preventDefault();
});
document.addEventListener("click", (event) => {
  const { action } = event.target.dataset;
  if (action) actions[action](event.target.closest("article"), event.target.value);
});
document.getElementById("save").addEventListener("click", save);
addEventListener("storage", () => show([]));
addEventListener("beforeunload", (event) => unstored.size && !isSaved && event.preventDefault());

// What a run has brought back is in the page itself now.
const taken = JSON.parse(document.body.dataset.taken);
for (const [key, correction] of corrections()) if (taken.includes(correction.time)) store(key, null);
show(articles);
({ "#first": articles[0], "#last": articles.at(-1) })[location.hash]?.focus();
