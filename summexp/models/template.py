"""The prompt that a checkpoint gets when `model.template` is not set."""

from summexp.errors import UserError
from summexp.models.checkpoints import Checkpoint
from summexp.models.tokenizer import Tokenizer


def default_template(checkpoint: Checkpoint, tokenizer: Tokenizer) -> str:
    """The stored one, or else the family's, as a user's turn if the checkpoint has a chat template."""
    if checkpoint.manifest:
        return checkpoint.manifest.template
    file = checkpoint.folder / "chat_template.jinja"
    chat = file.read_text(encoding="utf-8") if file.exists() else tokenizer.options.get("chat_template")
    if isinstance(chat, list):
        chat = next((each["template"] for each in chat if each["name"] == "default"), None)
    if not chat or checkpoint.architecture.has_encoder:
        return checkpoint.family.template

    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    # These are the settings with which Transformers renders it. The sandbox matters, since the template is code.
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    try:
        template = environment.from_string(chat).render(
            messages=[{"role": "user", "content": checkpoint.family.template}],
            add_generation_prompt=True,
            enable_thinking=False,
            **{role: tokenizer.special_token(role) or "" for role in ("bos_token", "eos_token")},
        )
        if template.count("{document}") != 1:
            raise TemplateError("it does not give the user's turn once")
    except (TemplateError, TypeError) as error:
        raise UserError(
            f"The chat template in {checkpoint.folder} cannot be used ({error}). Set model.template to the prompt."
        ) from error
    return template
