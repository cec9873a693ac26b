"""The record of a photo library's captions, and all that is made from it: tables, sidecars and reports."""
