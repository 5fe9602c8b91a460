// Keeps the page current, and says so when it cannot: an old page must not pass for a quiet night.
const EVERY_MS = 5000;
const TYPING_MS = 15000;
let touched = -Infinity;

for (const kind of ["input", "pointerdown"]) {
  document.addEventListener(kind, (event) => {
    if (event.target.closest("form")) touched = performance.now();
  });
}

async function refresh() {
  let stale = false;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
    if (response.redirected) return location.assign(response.url);
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = page.title;
    if (performance.now() - touched > TYPING_MS) {
      document.querySelector("main").replaceWith(page.querySelector("main"));
    }
  } catch {
    stale = true;
  }
  document.getElementById("stale").hidden = !stale;
  document.body.classList.toggle("stale", stale);
  setTimeout(refresh, EVERY_MS);
}

setTimeout(refresh, EVERY_MS);
