"""TypeSafe's `/v1/systemone`."""

import json

from tests.runtime.providers.rules import require


class SystemOne:
    request_id = "x-typesafe-request-id"
    errors = (
        ("rate_limit", 429, "rate_limited", "Too many requests"),
        ("overloaded", 529, "overloaded", "Overloaded"),
        ("bad_key", 401, "unauthorized", "Invalid API key"),
        ("quota", 402, "payment_required", "Limit reached"),
        ("overflow", 400, "max_tokens_exceeded", "Reduce the state"),
        ("bad_request", 422, "invalid", "Not allowed"),
    )

    def error(self, code, message):
        if code == "invalid":
            return {"detail": [{"loc": ["body"], "msg": message, "type": "value_error"}]}
        return {"detail": {"error_type": code, "message": message}}

    def read(self, request):
        body = request.body
        require(isinstance(body["state"], str | dict | list), "state is text, an object or a list")
        require(body["questions"], "at least one question")
        request.prompt = json.dumps(body["state"], ensure_ascii=False)
        for question in body["questions"].values():
            require(question["instructions"], "instructions are required")
            most = {"noul": 2, "choice": 255, "score": 10}[question["type"]]
            require(len(question.get("criteria", ())) <= most, "too many criteria")
            require(None not in question.get("criteria", ()), "a level is never null")
        if "assets" in body:
            require(request.headers.get("typesafe-danger-zone-images") == "true", "images are off")
            require(body["assets"], "assets is never empty")
            require(all(name in request.prompt for name in body["assets"]), "an unplaced asset")

    def verdict(self, request, odds):
        answers = {}
        for number, (name, question) in enumerate(request.body["questions"].items()):
            kind, criteria = question["type"], question.get("criteria")
            count = 2 if kind == "noul" else len(criteria)
            ps = odds[number] if odds else [0.9, 0.1, *[0.0] * (count - 2)]
            answer = {"type": kind}
            if kind == "noul":
                answer["noul"] = ps[0]
            elif kind == "choice":
                answer["probabilities"] = dict(sorted(zip(criteria, ps, strict=True)))
                answer |= {"choice": list(criteria)[ps.index(max(ps))], "confidence": 0.77}
            else:
                answer["probabilities"] = {str(level): p for level, p in enumerate(ps)}
                answer["legend"] = {str(level): text for level, text in enumerate(criteria)}
                answer |= {"score": sum(n * p for n, p in enumerate(ps)), "confidence": 0.77}
            answers[name] = answer
        usage = {"input_tokens": 100, "output_tokens": 20}
        return {"model": request.body["model"], "answers": answers, "usage": usage}
