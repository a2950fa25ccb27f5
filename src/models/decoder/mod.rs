//! Language models that write text, for the augmenter `llm`.
