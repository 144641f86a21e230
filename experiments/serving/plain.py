"""`python -m experiments.serving.plain FOLDER PORT`: the server that a user would write, in both of FastAPI's ways."""

import sys
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI
from transformers import pipeline

Rows = Annotated[list[str], Body(embed=True)]


def create_app(folder: str) -> FastAPI:
    app, classify = FastAPI(), pipeline("text-classification", folder, top_k=None)

    @app.post("/predict")
    def in_a_thread(rows: Rows) -> dict[str, Any]:
        return {"predictions": classify(rows)}

    @app.post("/async")
    async def in_the_event_loop(rows: Rows) -> dict[str, Any]:
        return {"predictions": classify(rows)}

    return app


if __name__ == "__main__":
    uvicorn.run(create_app(sys.argv[1]), host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
