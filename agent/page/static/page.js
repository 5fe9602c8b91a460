// Keeps the page current, and says so when it cannot. Written for old phones too.
"use strict";
(function () {
  var POLL_MS = 5000;
  var TIMEOUT_MS = 10000;
  var main = document.querySelector("main");
  var facts = main.dataset;
  var asking = false;
  var stale = false;
  // The page itself was asked for when this tab's timer read zero.
  var asked = { timer: 0, clock: Date.now() - performance.now() };

  function now() {
    return { timer: performance.now(), clock: Date.now() };
  }

  // What time the phone thinks it is does not matter, only how much has passed. Its timer stops
  // while it sleeps and its clock can be set, so either one may call the page stale.
  function judge() {
    var present = now();
    var passed = Math.max(present.timer - asked.timer, Math.abs(present.clock - asked.clock));
    stale = stale || Number(facts.age) + passed >= Number(facts.staleAfter);
    document.body.classList.toggle("stale", stale);
    document.title = stale ? facts.staleTitle : facts.title;
  }

  // Only what has changed is replaced, so that a screen reader announces only that.
  function show(fresh) {
    var sections = Array.prototype.slice.call(fresh.children);
    sections.forEach(function (section, position) {
      var old = main.children[position];
      if (!old) main.appendChild(section);
      else if (old.id !== section.id) main.replaceChild(section, old);
      else if (!old.isEqualNode(section)) {
        old.textContent = "";
        while (section.firstChild) old.appendChild(section.firstChild);
      }
    });
    while (main.children.length > sections.length) main.removeChild(main.lastElementChild);
    facts = fresh.dataset;
  }

  function poll() {
    judge();
    if (asking || document.hidden) return;
    var began = now();
    var request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = TIMEOUT_MS;
    request.onloadend = function () {
      asking = false;
      // A Wi-Fi login page also answers 200.
      var page = request.status === 200 && request.response;
      var fresh = page && page.querySelector("main[data-stale-after]");
      if (fresh) {
        show(fresh);
        asked = began;
        stale = false;
      }
      judge();
    };
    asking = true;
    request.send();
  }

  document.body.classList.add("scripted");
  judge();
  setInterval(judge, 1000);
  setInterval(poll, POLL_MS);
  document.addEventListener("visibilitychange", poll);
  window.addEventListener("online", poll);
  window.addEventListener("pageshow", judge);
})();
