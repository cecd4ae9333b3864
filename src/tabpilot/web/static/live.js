// While runs are going, asks the API how they stand, and brings in the parts of the page marked data-live on a change.

import { call, UNREACHABLE } from "./api.js";
import { draw, erase } from "./charts.js";

const sources = new Map();

async function renew() {
  const response = await fetch(location.href).catch(() => Promise.reject(new Error(UNREACHABLE)));
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const html = page.getElementById(part.id)?.innerHTML, focused = document.activeElement;
    if (html === undefined || html === sources.get(part.id)) continue;
    sources.set(part.id, html);
    erase(part);
    part.innerHTML = html;
    if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
    await draw(part);
  }
}

function showClock({ status, elapsed, expected_seconds: expected }) {
  const bar = document.querySelector("#clock progress"), text = document.querySelector("#clock [role=timer]");
  if (!bar || status === "queued") return;
  const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  text.textContent = minutes(elapsed) + (elapsed < expected ? ` of about ${minutes(expected)}` : "");
  if (elapsed < expected && status === "running") bar.value = elapsed / expected;
  else bar.removeAttribute("value");
}

export async function watch(url) {
  const notice = document.querySelector("#connection");
  for (const part of document.querySelectorAll("[data-live]")) sources.set(part.id, part.innerHTML);
  for (let seen, going = true; going; await new Promise((resolve) => setTimeout(resolve, 1000))) {
    if (document.hidden) continue;
    try {
      const state = await call("GET", url), news = JSON.stringify(state, (key, value) => (key === "elapsed" ? 0 : value));
      if (state.active === false) return location.reload();
      if (news !== seen) await renew();
      showClock(state);
      [seen, going, notice.textContent] = [news, state.length !== 0, ""];
    } catch (error) {
      notice.textContent = error.message;
    }
  }
}
