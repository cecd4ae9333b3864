// Fits the framed report to its content, and lists its sections. The frame is not trusted: only numbers and text pass.

const frame = document.querySelector("#report"), contents = document.querySelector("#contents");

addEventListener("message", ({ source, data }) => {
  if (source !== frame.contentWindow) return;
  frame.style.height = `${Number(data.height)}px`;
  while (contents.children.length > data.sections.length) contents.lastChild.remove();
  data.sections.forEach(([title, top], place) => {
    const button = contents.children[place] ?? contents.appendChild(document.createElement("button"));
    button.textContent = title;
    button.onclick = () => scrollTo({ top: scrollY + frame.getBoundingClientRect().top + Number(top) - 16 });
  });
});
frame.contentWindow.postMessage("listening", "*");
