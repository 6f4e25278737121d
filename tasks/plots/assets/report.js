// Shows a mark's tooltip immediately on hover. Browsers show its <title> only after a delay.

const tip = document.createElement("div");
tip.id = "tip";
tip.hidden = true;
document.body.append(tip);

/**
 * Moves the text out of the mark's title, so that the browser's own tooltip is suppressed.
 * @param {SVGElement} mark
 * @returns {string | undefined}
 */
function extractTooltipText(mark) {
    const title = mark.querySelector(":scope > title");
    if (title) {
        mark.dataset.tip = title.textContent ?? "";
        title.remove();
    }
    return mark.dataset.tip;
}

/** @param {PointerEvent} event */
function updateTooltip(event) {
    const values = event.target instanceof SVGElement ? extractTooltipText(event.target) : undefined;
    tip.hidden = !values;
    if (!values) {
        return;
    }
    tip.textContent = values;
    const gap = 12;
    const above = event.clientY - tip.offsetHeight - gap;
    const maxLeft = document.documentElement.clientWidth - tip.offsetWidth - gap;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + gap, maxLeft))}px`;
    tip.style.top = `${above < 0 ? event.clientY + 2 * gap : above}px`;
}

document.addEventListener("pointermove", updateTooltip);
document.addEventListener("pointerdown", updateTooltip);
document.addEventListener("scroll", () => {
    tip.hidden = true;
});
