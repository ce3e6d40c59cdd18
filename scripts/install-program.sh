#!/bin/sh
# Install tesseract or chromium with the system's package manager, unless it is already there.
set -eu

has() { command -v "$1" >/dev/null; }

case $1 in
tesseract)
    has tesseract && exit
    apt=tesseract-ocr dnf=tesseract pacman="tesseract tesseract-data-eng" brew=tesseract
    ;;
chromium)
    { has chromium || has chromium-browser || has google-chrome; } && exit
    apt=chromium dnf=chromium pacman=chromium brew="--cask chromium"
    ;;
esac

[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
if has apt-get; then install="$sudo apt-get update -qq && $sudo apt-get install -y -qq --no-install-recommends $apt"
elif has dnf; then install="$sudo dnf install -y $dnf"
elif has pacman; then install="$sudo pacman -S --noconfirm $pacman"
elif has brew; then install="brew install $brew"
else
    echo "$1 is missing, and there is no apt-get, dnf, pacman or brew. Please install it yourself." >&2
    exit
fi

echo "$1 is missing. Installing it with: $install"
sh -c "$install" || echo "Could not install $1. Please install it yourself." >&2
