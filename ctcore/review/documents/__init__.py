"""The committee paper and the model documentation, put together from the topics' sections."""
