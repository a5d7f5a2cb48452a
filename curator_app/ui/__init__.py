"""The Streamlit pages, and the gallery and the editor that they embed."""
