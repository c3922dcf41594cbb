// The server: whatever has changed is replaced, keeping what is open, focused, scrolled or selected.

function replace(old, fresh) {
  const controls = "a, button, input, select, summary, [tabindex]";
  const focused = all(controls, old).indexOf(document.activeElement);
  const open = all("details", old).map((each) => each.open);
  const scrolled = all(".scroll, pre", old).map((each) => [each.scrollLeft, each.scrollTop]);
  old.replaceWith(fresh);
  all("details", fresh).forEach((each, i) => (each.open = open[i] ?? each.open));
  all(".scroll, pre", fresh).forEach((each, i) => each.scrollTo(...(scrolled[i] ?? [0, 0])));
  all(controls, fresh)[focused]?.focus({ preventScroll: true });
}

function startFollowing() {
  const parts = (root) => all("[data-live]", root);
  const names = (root) => parts(root).map((part) => part.dataset.live).join();
  const lost = document.getElementById("connection");
  let version = document.body.dataset.version;
  let shown = parts(document).map((part) => part.outerHTML);

  const read = async (address) => {
    const answer = await fetch(address).catch(() => null);
    lost.hidden = answer !== null;
    return answer && { text: await answer.text(), isRefusal: answer.status === 400 };
  };
  const refresh = async () => {
    const address = location.href;
    const answer = await read(address);
    if (!answer || address !== location.href) return; // the user has typed on meanwhile
    const fresh = new DOMParser().parseFromString(answer.text, "text/html");
    const field = document.querySelector("form input:not([type=hidden])");
    field?.setCustomValidity(answer.isRefusal ? fresh.querySelector(".empty").textContent : "");
    if (field && answer.isRefusal) return field.reportValidity();
    const [before, now] = [parts(document), parts(fresh).map((part) => part.outerHTML)];
    if (names(fresh) !== names(document)) replace(all(".page")[0], all(".page", fresh)[0]);
    else parts(fresh).forEach((part, i) => now[i] !== shown[i] && replace(before[i], part));
    [version, shown, document.title] = [fresh.body.dataset.version, now, fresh.title];
    enliven(document);
  };
  const follow = async () => {
    const began = performance.now();
    const isWaiting = document.querySelector("[data-waiting]") !== null;
    const wanted = isWaiting || (document.getElementById("follow").checked && getSelection().isCollapsed);
    try {
      const answer = document.hidden ? null : await read("/version");
      if (wanted && answer && answer.text !== version) await refresh();
    } finally {
      // A slow page waits longer, so that watching a search takes little from it.
      setTimeout(follow, (isWaiting ? 500 : 1500) + 8 * (performance.now() - began));
    }
  };

  let typing = null;
  document.addEventListener("input", ({ target }) => all("input", target.form ?? target).forEach((each) => each.setCustomValidity("")));
  watchForms((form, query) => {
    history.replaceState(null, "", `${location.pathname}${query && "?"}${query}`);
    clearTimeout(typing);
    typing = setTimeout(refresh, 200);
  });
  addEventListener("pageshow", () => all("form").forEach((form) => fillForm(form, location.search)));
  setTimeout(follow, 500);
  enliven(document);
}

if (isLive) startFollowing();
