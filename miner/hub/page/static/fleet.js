// Keeps the page current, and says so when it cannot: an old page must not pass for a quiet night.
const EVERY_MS = 5000;
// Rows hold still for a moment under a hand, or it could acknowledge the wrong station.
const HOLD_MS = { input: 15000, focusin: 5000, pointermove: 2000 };
let heldUntil = 0;

for (const [kind, hold] of Object.entries(HOLD_MS)) {
  document.addEventListener(kind, (event) => {
    if (event.target.closest?.("form")) heldUntil = Math.max(heldUntil, performance.now() + hold);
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
    if (performance.now() >= heldUntil) {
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
