"""Our HTTP server with its sign-in, and the Streamlit pages.

What a user, a model or a record says is shown as text, and never read as markup.
"""
