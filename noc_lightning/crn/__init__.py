"""CRN, the Cascaded Revision Network (Feng et al., 2020): one file a stage."""
