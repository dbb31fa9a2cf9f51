"""What `look_again` puts into a reply."""

from typing import TYPE_CHECKING

import numpy as np

from blink.errors import BlinkError
from blink.files import digest
from blink.models.interventions import PICTURES
from blink.models.processor import picture_mark
from blink.models.prompt import Again, Prompt, pixels_of

if TYPE_CHECKING:
    from blink.models.chat import Chat


def again_for(prompt: Prompt, chat: Chat) -> Again | None:
    if (settings := chat.settings.look_again) is None:
        return None
    pictures = [picture.blank() if settings.placebo else picture for picture in prompt.pictures]
    marks = picture_mark(chat.processor) * len(pictures)
    text = settings.text.replace(PICTURES, marks).replace("{prompt}", prompt.asked)
    inputs = chat.process(text, [picture.image for picture in pictures], whole=False)
    visual = inputs["input_ids"][0].numpy() == chat.image_token_id
    if visual.sum() != prompt.visual.sum() or visual[-1]:
        raise BlinkError(
            f"The processor of {chat.settings.checkpoint} cannot show a picture again."
        )
    key = prompt.pictures_key
    if settings.placebo:  # Many processors make the same pixels of a blank of any size.
        pixels = map(np.asarray, pixels_of(inputs).values())
        key = digest([[part.shape, digest(part.tobytes())] for part in pixels])
    return Again(pictures, chat.encode(text), inputs, key, visual)
