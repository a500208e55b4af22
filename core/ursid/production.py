"""Which environments call for a question before anything runs in them."""


def looks_like_production(environment: str) -> bool:
    return "prod" in environment.lower()
