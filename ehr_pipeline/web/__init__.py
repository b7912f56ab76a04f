"""The Streamlit pages. What a user, a model or a record says is shown by `st.text`, which reads no markup."""
