// The file holds every view. Its address is #view?query, and each view applies its own query.

function showPrograms(page, { q, sort, ...exact }) {
  const table = page.querySelector("table");
  const rows = all("tbody tr", table);
  const holds = (row) =>
    all("[data-searched]", document.getElementById(`candidates/${row.dataset.id}`)).some((part) =>
      part.textContent.includes(q),
    );
  for (const row of rows) {
    const fits = Object.entries(exact).every(([name, value]) => !value || row.dataset[name] === value);
    row.hidden = !fits || (q !== "" && !holds(row));
  }
  const count = rows.filter((row) => !row.hidden).length;
  page.querySelector(".count").textContent = `${count} candidate${count === 1 ? "" : "s"}`;

  const [down, name] = [sort.startsWith("-"), sort.replace(/^-/, "")];
  for (const button of all("[data-sort]", table)) {
    button.parentElement.ariaSort = button.dataset.sort !== name ? null : down ? "descending" : "ascending";
  }
  const order = (a, b) => (["status", "sampler"].includes(name) ? a.localeCompare(b) : a - b);
  rows.sort(({ dataset: a }, { dataset: b }) => {
    const byName = name in a && name in b ? order(a[name], b[name]) * (down ? -1 : 1) : (name in b) - (name in a);
    return byName || a.length - b.length || a.id - b.id;
  });
  table.tBodies[0].append(...rows);
}

function sortPrograms({ target: button }) {
  if (!button.dataset?.sort) return;
  const field = button.closest(".page").querySelector("[name=sort]");
  const [name, now] = [button.dataset.sort, button.parentElement.ariaSort];
  field.value = (now ? (now === "ascending" ? "-" : "") : button.dataset.first) + name;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

// The file has only a few replays. For any other, it gives the command.
function showScenes(page, { split, instance, candidate }) {
  const [form, absent] = [page.querySelector("form"), page.querySelector(".absent")];
  const player = /^\d+$/.test(candidate) ? candidate : form.dataset.player;
  const scenes = all(".scene", page);
  for (const scene of scenes) {
    const fits = !split || scene.dataset.split === split;
    scene.hidden = player !== form.dataset.player || !fits || (instance !== "" && scene.dataset.instance !== instance);
  }
  absent.hidden = scenes.some((scene) => !scene.hidden) || !(split || instance);
  const { command } = (split ? form.elements.split.selectedOptions[0] : form.elements.split.options[1]).dataset;
  absent.querySelector("span").hidden = !command;
  absent.querySelector("span code").textContent = `${command} --instance ${Number(instance)} ${player}`;
}

function applyForm(form) {
  const page = form.closest(".page");
  const values = Object.fromEntries(fieldsOf(form).map((field) => [field.name, field.value]));
  (page.id.endsWith("/programs") ? showPrograms : showScenes)(page, values);
}

function enterView(moved) {
  const [path, query] = location.hash.slice(1).split("?");
  const page = document.getElementById(path)?.closest(".page") ?? all(".page")[0];
  const [before, form] = [document.querySelector(".page.current"), page.querySelector("form")];
  before?.classList.remove("current");
  page.classList.add("current");
  document.title = page.dataset.title;
  if (form) {
    fillForm(form, query);
    applyForm(form);
  }
  if (moved && page !== before) {
    // The browser cannot scroll to a view that was hidden. It does restore the place after Back.
    if (!history.state) scrollTo(0, 0);
    page.querySelector("h1").focus({ preventScroll: true });
  }
  history.replaceState("visited", "");
  enliven(page);
}

if (!isLive) {
  for (const link of all("a[data-query]")) link.href = `${link.getAttribute("href")}?${link.dataset.query}`;
  watchForms((form, query) => {
    history.replaceState("visited", "", `#${form.closest(".page").id}${query && "?"}${query}`);
    applyForm(form);
  });
  document.addEventListener("click", sortPrograms);
  addEventListener("hashchange", enterView);
  enterView();
}
