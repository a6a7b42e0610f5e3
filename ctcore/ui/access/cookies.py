"""What one browser remembers. Streamlit reads cookies when a tab opens, and cannot set them."""

from urllib.parse import quote, unquote

import streamlit as st


def read(name: str) -> str:
    return unquote(st.context.cookies.get(name, ""))


def write(name: str, value: str, seconds: int) -> None:
    # Quoted, the value holds nothing but letters, digits and %_.-~
    cookie = f"{name}={quote(value, safe='')}; max-age={seconds}; path=/; samesite=lax"
    st.html(f'<script>document.cookie = "{cookie}"</script>', unsafe_allow_javascript=True, width="content")
