"""A password, then a one-time code, then the stock admin, which never asks about the code."""
# mypy: disable-error-code="import-not-found"

from django.contrib import admin
from django.contrib.auth import views as auth
from django.urls import path
from django_otp import views as otp

urlpatterns = [
    path("login/", auth.LoginView.as_view(template_name="admin/login.html")),
    path("verify/", otp.LoginView.as_view(template_name="verify.html")),
    path("admin/", admin.site.urls),
]
