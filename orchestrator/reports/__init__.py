"""A run as a document: Markdown for people, JUnit and CSV for tools."""
