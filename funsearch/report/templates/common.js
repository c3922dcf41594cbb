"use strict";
// What the file and the server share. A view's form mirrors the query of its address, which holds its state.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const isLive = document.body.classList.contains("live");
const fieldsOf = (form) => all("[name]", form);

function queryOf(form) {
  const set = fieldsOf(form).filter((field) => field.value !== (field.dataset.default ?? ""));
  return String(new URLSearchParams(set.map((field) => [field.name, field.value])));
}

function fillForm(form, query) {
  const given = new URLSearchParams(query);
  for (const field of fieldsOf(form)) field.value = given.get(field.name) ?? field.dataset.default ?? "";
}

// Calls `changed` with the form and its query whenever the user edits one, without waiting for a button.
function watchForms(changed) {
  const edited = (event) => {
    const form = event.target.closest("form");
    if (event.type === "submit") event.preventDefault();
    if (form?.checkValidity()) changed(form, queryOf(form));
  };
  for (const type of ["input", "submit"]) document.addEventListener(type, edited);
}

function markWideTables() {
  for (const box of all(".scroll", document.querySelector(".page.current") ?? document)) {
    box.classList.toggle("wide", box.scrollWidth > box.clientWidth + 1);
  }
}

// Whatever a view needs once it has appeared or changed.
function enliven(page) {
  startPlayers(page);
  markWideTables();
}

// A row of bars is one link, to its worst instance. The pointer aims it at the bar below.
function aimAtBar(event) {
  const link = event.target.closest?.("a.instances");
  if (!link || (event.type === "click" && !event.detail)) return;
  const bars = link.querySelector("svg");
  const [box, count] = [bars.getBoundingClientRect(), bars.viewBox.baseVal.width];
  const place = Math.max(0, Math.min(count - 1, Math.floor(((event.clientX - box.left) / box.width) * count)));
  link.title = `instance ${place}`;
  link.href = link.getAttribute("href").replace(/instance=\d+$/, `instance=${place}`);
}

document.body.classList.add("scripted");
addEventListener("resize", markWideTables);
for (const type of ["pointermove", "click"]) document.addEventListener(type, aimAtBar);
