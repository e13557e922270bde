// Conveniences for the consent page and the landing page, which also work without them.

const filter = /** @type {HTMLInputElement | null} */ (document.querySelector("#scope-filter"));
const scopes = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".scopes label"));

document.querySelector("#scope-search")?.removeAttribute("hidden");

filter?.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const scope of scopes) {
    scope.hidden = !words.every((word) => scope.textContent.toLowerCase().includes(word));
  }
});

// Enter in the search box must not approve the request.
filter?.addEventListener("keydown", (event) => {
  if (event.key === "Enter") event.preventDefault();
});

document.querySelector(".scopes")?.addEventListener("change", () => {
  /** @type {HTMLInputElement} */ (document.querySelector("[name=preset][value=custom]")).checked =
    true;
});

document.querySelector(".presets")?.addEventListener("change", () => {
  for (const scope of scopes)
    /** @type {HTMLInputElement} */ (scope.querySelector("input")).checked = false;
});

// A double click would make two grants.
let submittedAt = -Infinity;
document.querySelector("form[action='/authorize']")?.addEventListener("submit", (event) => {
  if (event.timeStamp - submittedAt < 2000) event.preventDefault();
  else submittedAt = event.timeStamp;
});

for (const snippet of document.querySelectorAll(".snippet")) {
  const text = snippet.textContent;
  const button = snippet.appendChild(
    Object.assign(document.createElement("button"), { textContent: "Copy" }),
  );
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
