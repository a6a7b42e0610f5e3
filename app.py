"""`streamlit run app.py` serves the dashboard from a checkout, on this machine only."""

import streamlit as st
from starlette.middleware import Middleware

from ctcore.ui.navigation import dashboard
from ctcore.ui.server import Gate

app = st.App(dashboard, middleware=[Middleware(Gate)])
