"""Which model answers which step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agentic.errors import ConfigError
from agentic.flow.nodes import Draft, ModelStep
from agentic.runtime.messages import ModelId
from agentic.runtime.provider import (
    Model,
    Need,
    Provider,
    SystemOne,
    SystemTwo,
    candidates_of,
    identify,
    is_test_double,
)

EVERY_ROLE = "*"
"""The key in `roles` of the model for each role that has none of its own."""

_KEYS = "ANTHROPIC_API_KEY or OPENAI_API_KEY"


def need_of(step: ModelStep) -> Need:
    """What `step` asks of its model."""
    return step.brief if isinstance(step, Draft) else step.questions.asked


@dataclass(frozen=True, eq=False)
class Models:
    """A runtime's providers."""

    system_one: SystemOne | None
    system_two: SystemTwo | None
    roles: Mapping[str, Model]

    def __post_init__(self) -> None:
        for role, model in self.roles.items():
            if not hasattr(model, "turn"):
                _require(model, "answer", f"the role {role!r}")
        if self.system_one is not None:
            _require(self.system_one, "answer", "`system_one`")
        if self.system_two is not None:
            _require(self.system_two, "turn", "`system_two`")

    def find(self, step: ModelStep) -> Model | None:
        """Whose recorded answers `step` takes. Only `serving` says who may be sent a request."""
        if step.role is None or not self.roles:
            return self.system_two if isinstance(step, Draft) else self.system_one
        if step.role in self.roles:
            return self.roles[step.role]
        model = self.roles.get(EVERY_ROLE)
        return model if hasattr(model, _method(step)) else None

    def asked(self, step: ModelStep) -> ModelId:
        """Who is asked at `step`. Only a replay gets there with no model."""
        model = self.find(step)
        return ModelId("recording") if model is None else identify(model, need_of(step))

    def priced(self, step: ModelStep) -> Sequence[ModelId]:
        """Each model that may answer `step`, as it is priced."""
        return candidates_of(self.serving(step), need_of(step))

    def serving(self, step: ModelStep) -> Model:
        """The model for `step`, or an error that says how to supply one."""
        drafts, model = isinstance(step, Draft), self.find(step)
        if step.role is not None:
            if model is None or not (self.roles or is_test_double(model)):
                raise ConfigError(self._unmapped(step))
            _require(model, _method(step), f"the role {step.role!r}")
        if model is None:
            work, setting = ("drafts", "two") if drafts else ("judgements", "one")
            keys = _KEYS if drafts else f"TYPESAFE_API_KEY, {_KEYS}"
            raise ConfigError(
                f"no provider for {work}: pass `Runtime(system_{setting}=...)`, "
                f"or set {keys} for `Runtime.from_env()`"
            )
        return model

    def providers(self) -> list[Provider]:
        """Those that may hold connections, each once."""
        models: list[object] = [self.system_one, self.system_two, *self.roles.values()]
        providers = [model for model in models if isinstance(model, Provider)]
        return list({id(provider): provider for provider in providers}.values())

    def _unmapped(self, step: ModelStep) -> str:
        problem = f"no model has the role {step.role!r}"
        if EVERY_ROLE in self.roles:
            work = "drafts" if isinstance(step, Draft) else "judgements"
            problem += f", and the one for every role takes no {work}"
        elif self.roles:
            problem += f"; the runtime's roles are {', '.join(map(repr, self.roles))}"
        else:
            problem += f"; the runtime has no roles, not even {EVERY_ROLE!r} for all of them"
        return f"{problem}: pass `Runtime(roles={{{step.role!r}: ...}})`"


def _method(step: ModelStep) -> str:
    return "turn" if isinstance(step, Draft) else "answer"


def _require(model: object, method: str, setting: str) -> None:
    if isinstance(model, type):
        raise ConfigError(f"{setting} takes a provider, not its class: write `{model.__name__}()`")
    if not hasattr(model, method):
        work = "write drafts" if method == "turn" else "answer judgements"
        raise ConfigError(
            f"{type(model).__name__} can't {work}, so it can't serve as {setting}: "
            "use a provider that can, such as `Anthropic()`, `OpenAI()` or `Local()`"
        )
